cmake_minimum_required(VERSION 3.18)
project(sear VERSION 0.2.0 LANGUAGES C)

option(SEAR_WERROR "Treat warnings as errors" OFF)
set(SEAR_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined")
option(SEAR_FUZZ "Build for libFuzzer, with clang" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 SEAR_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla
  -Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith
  # Tables leave the fields that a row does not need at zero.
  -Wno-missing-field-initializers -Wno-missing-braces)
if(NOT SEAR_SANITIZE AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  # The path of a sample crosses several layers, and gains a fifth from being inlined across them.
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()
if(SEAR_WERROR)
  add_compile_options(-Werror)
endif()
if(SEAR_SANITIZE)
  # A report needs only lines, and this halves the time of the build.
  add_compile_options(-O1 -g1)
  add_compile_options(-fsanitize=${SEAR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SEAR_SANITIZE})
  # The tests start sear thousands of times, and a quarter of each start would go to relocations.
  add_link_options(-no-pie "$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
  # The C++ libraries that sear loads must find the sanitizers' new and delete.
  add_link_options("LINKER:--export-dynamic-symbol=_Z[nd][wal]*")
endif()

if(SEAR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw libzstd libisal zlib liblzma json-c)
find_library(IBERTY iberty REQUIRED)
find_library(YAJL NAMES yajl_s yajl REQUIRED)

find_library(PROTOBUF_C libprotobuf-c.a REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)
set(GENERATED ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
add_custom_command(OUTPUT ${GENERATED}/pprof.pb-c.c ${GENERATED}/pprof.pb-c.h
  COMMAND ${PROTOC_C} -I${CMAKE_SOURCE_DIR}/src/profile --c_out=${GENERATED} pprof.proto
  DEPENDS src/profile/pprof.proto)

# The names of the system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define SYS_(.+)" "SYSCALL(\\1)")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT ${GENERATED}/syscall_names.h CONTENT "${calls}\n" @ONLY)

# And those of a 32-bit process, where the headers have them.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd_32.h -x c /dev/null
  OUTPUT_VARIABLE macros ERROR_QUIET)
string(REGEX MATCHALL "define __NR_[a-z0-9_]+ [0-9]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define __NR_(.+) (.+)" "SYSCALL_32(\\1, \\2)")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT ${GENERATED}/syscall_names_32.h CONTENT "${calls}\n" @ONLY)

# Makes a C string of some files.
function(embed name)
  set(bytes "")
  foreach(part ${ARGN})
    file(READ ${part} hex HEX)
    string(APPEND bytes ${hex})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
  endforeach()
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  file(CONFIGURE OUTPUT ${GENERATED}/${name}.c CONTENT "const char ${name}[] = \"${bytes}\";\n" @ONLY)
  target_sources(searlib PRIVATE ${GENERATED}/${name}.c)
endfunction()

# The programs that run in the kernel are built by clang, whatever builds the rest, and embedded.
find_program(BPF_CLANG NAMES clang REQUIRED)
file(GLOB BPF_HEADERS CONFIGURE_DEPENDS src/*/bpf/*.h src/capture/preload/bells.h
  src/runtimes/*probe*.h src/runtimes/*_reading.h)
foreach(source src/capture/bpf/stacks.c src/capture/bpf/heap_calls.c src/count/bpf/counters.c)
  get_filename_component(name ${source} NAME_WE)
  list(APPEND BPF_OBJECTS ${GENERATED}/bpf_${name}_object.c)
  add_custom_command(OUTPUT ${GENERATED}/bpf_${name}_object.c
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $<$<BOOL:${SEAR_WERROR}>:-Werror>
      -fdebug-compilation-dir=. -DFOR_${CMAKE_SYSTEM_PROCESSOR} -Isrc
      -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
      -c ${source} -o ${GENERATED}/bpf_${name}_object
    COMMAND ${CMAKE_COMMAND} -DFILE=${GENERATED}/bpf_${name}_object -P cmake/embed_bytes.cmake
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_EXPAND_LISTS
    DEPENDS ${source} ${BPF_HEADERS} cmake/embed_bytes.cmake)
endforeach()

# The library that `record --alloc` preloads runs in other programs, so it takes none of the build's
# flags, such as a sanitizer's.
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS src/capture/preload/*.c)
file(GLOB PRELOAD_HEADERS CONFIGURE_DEPENDS src/capture/preload/*.h)
add_custom_command(OUTPUT ${GENERATED}/heap_library_object.c
  COMMAND ${CMAKE_C_COMPILER} -std=gnu11 -O2 -Wall -Wextra -Wconversion -Wshadow
    -Wno-missing-field-initializers $<$<BOOL:${SEAR_WERROR}>:-Werror> -D_GNU_SOURCE -Isrc
    -shared -fPIC -fvisibility=hidden -fno-builtin -fno-plt -fexceptions -Wl,-z,now,--build-id
    ${PRELOAD_SOURCES} -o ${GENERATED}/heap_library_object -pthread -ldl
  COMMAND ${CMAKE_COMMAND} -DFILE=${GENERATED}/heap_library_object -P cmake/embed_bytes.cmake
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_EXPAND_LISTS
  DEPENDS ${PRELOAD_SOURCES} ${PRELOAD_HEADERS} cmake/embed_bytes.cmake)

file(GLOB SOURCES CONFIGURE_DEPENDS src/*/*.c)
list(REMOVE_ITEM SOURCES ${CMAKE_SOURCE_DIR}/src/cmd/main.c)
# Debian has libipt for x86 only.
find_library(HAVE_LIBIPT ipt)
include(cmake/libraries.cmake)
if(HAVE_LIBIPT)
  list(FILTER SOURCES EXCLUDE REGEX "/without_libipt.c$")
else()
  list(FILTER SOURCES EXCLUDE REGEX "/src/(hwtrace|render)/pt_[a-z]+.c$")
endif()
add_library(searlib STATIC ${SOURCES} ${GENERATED}/pprof.pb-c.c ${BPF_OBJECTS}
  ${GENERATED}/heap_library_object.c)
embed(page_html web/page.html)
embed(page_style web/page.css)
embed(page_script web/shared.js web/view.js web/model.js web/timeline.js web/flame.js web/legend.js
  web/functions.js web/listing.js web/page.js)
embed(svg_script web/shared.js web/svg.js)
embed(python_host python/host.py)
embed(python_context python/perf_trace_context.py)
embed(python_core python/Core.py)
embed(python_util python/Util.py)
embed(python_event_class python/EventClass.py)
target_include_directories(searlib SYSTEM PUBLIC ${GENERATED})
target_include_directories(searlib PUBLIC src)
target_link_libraries(searlib PUBLIC PkgConfig::LIBRARIES ${IBERTY} ${YAJL} ${PROTOBUF_C} Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(sear src/cmd/main.c)
target_link_libraries(sear PRIVATE searlib)

add_executable(check_derived EXCLUDE_FROM_ALL tests/derived/check_derived.c)
target_link_libraries(check_derived PRIVATE searlib)
file(GLOB FUZZ_TARGETS CONFIGURE_DEPENDS tests/fuzz/*.c)
add_executable(fuzzer EXCLUDE_FROM_ALL ${FUZZ_TARGETS})
target_link_libraries(fuzzer PRIVATE searlib)
if(SEAR_FUZZ)
  target_compile_definitions(fuzzer PRIVATE WITH_LIBFUZZER)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/*.c)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE searlib cmocka)
  list(APPEND UNIT_TEST_TARGETS ${name})
endforeach()
add_custom_target(unit-tests DEPENDS ${UNIT_TEST_TARGETS} check_derived)
# The fuzzer holds the whole program, so its link would repeat all the work of link-time
# optimisation. Its cases are replayed where their faults show: under the sanitizers.
if(SEAR_SANITIZE MATCHES address)
  add_dependencies(unit-tests fuzzer)
endif()

include(cmake/install.cmake)
