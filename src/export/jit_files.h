/* `inject --jit`: each piece of code in a jitdump becomes an ELF file, and a mapping of it. */
#pragma once

#include "replay/recording.h"

/* The caller sets the first three. The files go beside the output. */
struct jit_files {
	struct recording *recording;
	const struct header *written;
	const char *output;
	VECTOR(struct followed_dump) dumps;
};

struct followed_dump {
	struct binary *dump;
	s32 pid;
	size_t done;
};

/* Appends the mappings that come before a record, and says whether they replace that. */
FALLIBLE struct error *jit_files_follow(struct jit_files *files, const struct record *record,
					struct output *out, bool *replaced);
void jit_files_free(struct jit_files *files);
