/* Copies binaries into the build-id cache, on a thread of its own. */
#pragma once

#include "binary/binary.h"
#include "capture/options.h"

struct copier;

FALLIBLE struct error *copier_new(const struct capture_options *options, struct copier **copier);
/* `fd` is -1, or a descriptor of the file that stays open. With `wait` the copy is made at once. */
void copier_add(struct copier *copier, enum binary_kind kind, const char *path,
		const struct build_id *id, int fd, bool wait);
/* Waits for the copies, holds the cache to its size limit, and frees the copier. Returns the first
 * failure. */
FALLIBLE struct error *copier_finish(struct copier *copier);
