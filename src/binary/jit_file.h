/*
 * Which map or dump names a process's generated code. Anybody can put a file at such a path, and an
 * earlier process with the same pid may have left one. So the file must be no link, belong to the
 * process's user, and have been written in the process's lifetime.
 *
 * The recorder gives each such file a made-up build id. That names its copy in the cache, and holds
 * the user and the start of the process, for a reader that finds no copy.
 */
#pragma once

#include "base/build_id.h"

#define LARGEST_JIT_FILE (1024 * MIB)

struct binary;

/* The times are since 1970, and 0 where they set no bound. */
struct jit_owner {
	u32 user;
	u64 started, replaced; /* the process, and the next one with its pid */
};

struct build_id jit_id_make(u64 unique, const struct jit_owner *owner);
/* False for any other id. */
bool jit_id_owner(const struct build_id *id, struct jit_owner *owner);

/* Gives back the descriptor, or closes it and gives -1 with errno set. `other_user` may own the
 * file too. Without `owner`, only links and the size are checked. */
int jit_file_accept(int fd, const struct jit_owner *owner, u32 other_user);
/* For such an errno, words that follow the file's name; NULL for any other errno. */
const char *jit_file_refusal(int number);

/* Opens the file that the recorder holds, the copy in the cache, or the file at the recorded path.
 * Sets binary->symbol_path to the one that it tried last. */
int jit_file_open(struct binary *binary);
