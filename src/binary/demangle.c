#include "binary/demangle.h"

#include "base/text.h"

#include <ctype.h>
#include <libiberty/demangle.h>

#define OCAML_PREFIX "caml"
#define MAX_D_LENGTH 4096
#define MAX_D_EXPANSION (16 * MIB)

/* The byte that an escape such as "$2b" stands for, or 0. */
static char escaped_byte(const char *text)
{
	if (*text != '$' || strspn(text + 1, "0123456789abcdefABCDEF") < 2)
		return 0;
	return (char)strtol((const char[]){ text[1], text[2], 0 }, NULL, 16);
}

/* A module's name is capitalized; the runtime's C functions start with "caml_". The number at the
 * end stays, since it tells apart functions of one name. */
static char *demangle_ocaml(const char *raw_name)
{
	const char *from =
		text_starts(raw_name, OCAML_PREFIX) ? raw_name + strlen(OCAML_PREFIX) : "";

	if (*from < 'A' || *from > 'Z')
		return NULL;
	char *name = allocate(strlen(from) + 1, 1);

	for (char *to = name; *from; to++) {
		if (text_starts(from, "__")) {
			*to = '.';
			from += strlen("__");
		} else if ((*to = escaped_byte(from))) {
			from += strlen("$2b");
		} else {
			*to = *from++;
		}
	}
	return name;
}

/* "Q" and a distance, in letters, repeat an earlier part of a D name. A repeated type may hold more
 * repeats, so a few hundred bytes can stand for terabytes, and libiberty sets no limit. This takes
 * each such type to reach up to its repeat. */
static bool is_modest(const char *name, size_t length)
{
	AUTO_FREE u64 *size_before = NEW_ARRAY(u64, length + 1);

	for (size_t at = 0; at < length && size_before[at] <= MAX_D_EXPANSION; at++) {
		const char *digit = name + at + 1;
		u64 distance = 0, size = 1;

		for (; name[at] == 'Q' && isupper((u8)*digit) && distance <= at; digit++)
			distance = (distance + (u64)(*digit - 'A')) * 26;
		distance += (u64)(*digit - 'a');
		if (name[at] == 'Q' && islower((u8)*digit) && distance <= at &&
		    !isdigit((u8)name[at - distance]))
			size += size_before[at] - size_before[at - distance];
		size_before[at + 1] = size_before[at] + size;
	}
	return size_before[length] && size_before[length] <= MAX_D_EXPANSION;
}

/* The suffix of a clone, such as ".part.0", stays. */
static char *demangle_d(const char *raw_name)
{
	size_t length = text_starts(raw_name, "_D") ? strcspn(raw_name, ".") : 0;

	if (!length || length > MAX_D_LENGTH || !is_modest(raw_name, length))
		return NULL;
	AUTO_FREE char *stem = copy_text_part(raw_name, length);
	AUTO_FREE char *name = dlang_demangle(stem, 0);

	return name ? format_text("%s%s", name, raw_name + length) : NULL;
}

char *demangle_name(const char *raw_name)
{
	char *name = cplus_demangle(raw_name, DMGL_AUTO) ?: demangle_d(raw_name);

	return name ?: demangle_ocaml(raw_name);
}
