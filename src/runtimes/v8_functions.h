/* Names, files and lines, from what V8's probe has told of functions and scripts. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8_classes.h"
#include "runtimes/v8_probe_facts.h"

struct v8_script {
	char *file;
	s64 first_line;
	u32 length; /* in characters; 0 if the source could not be read */
	u32_vector line_ends;
	struct v8_classes classes;
};

struct v8_function {
	u64 address; /* see binary/language_functions.h */
	u32 first_line;
	const struct v8_script *script;
};

/* One with only its process set is empty. */
struct v8_functions {
	struct runtime_process *process;
	struct pair_map scripts, functions;
};

void v8_functions_clear(struct v8_functions *functions);
/* NULL if its facts are missing or make no sense. */
const struct v8_function *v8_function_of(struct v8_functions *functions, u64 key);
/* The frame for a place in the function's script. A negative one is unknown. */
u64 v8_function_frame(const struct v8_function *function, s64 position);

/* Appends so many bytes that were told in pieces. */
bool v8_join_pieces(const struct probe_facts *facts, u64 owner, enum v8_part part, u64 size,
		    struct output *out);
