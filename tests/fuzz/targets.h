/* One function for each parser. */
#pragma once

#include "base/types.h"

struct fuzz_input {
	char *text, *path; /* the bytes with a NUL after them, and a file that has them */
	size_t size;
};

typedef void fuzz_target(const struct fuzz_input *input);

fuzz_target fuzz_recording, fuzz_records, fuzz_events, fuzz_unwinding, fuzz_dwarf_package,
	fuzz_go_table, fuzz_dwarf, fuzz_lines, fuzz_inflating, fuzz_jit_dump, fuzz_jit_map,
	fuzz_kallsyms, fuzz_config, fuzz_formula, fuzz_names, fuzz_batch, fuzz_probe, fuzz_python,
	fuzz_v8, fuzz_v8_facts, fuzz_jvm, fuzz_answer;
