# Writes FILE.c, which has the bytes of FILE in an array of that name, and their number.
get_filename_component(name ${FILE} NAME)
file(READ ${FILE} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
file(WRITE ${FILE}.c "#include <stddef.h>
_Alignas(8) const unsigned char ${name}[] = { ${bytes} };
const size_t ${name}_size = sizeof(${name});
")
