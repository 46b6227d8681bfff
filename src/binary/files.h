/*
 * Finds a binary's ELF files: the file itself, its copy in the cache, and separate debug files.
 * They are tried in a fixed order, each opened at most once. One with another build id is never
 * used.
 */
#pragma once

#include "binary/binary.h"

/* The file as it was mapped, or NULL with binary->trouble saying why. */
const struct image *binary_executable(struct binary *binary);
/* The first of the binary's files that has a section, or NULL. */
const struct image *binary_image_with(struct binary *binary, const char *section);
/* Its separate debug file, if that lies beside it or came from a server, and so may not last. */
const struct image *binary_unsettled_debug_image(struct binary *binary);
/* The file of shared DWARF that one of them names. The caller closes it. */
struct image *binary_find_shared(const struct binary *binary, const struct image *user,
				 const char *name, const struct build_id *id);
/* After a failure to open one of its files: remembers errno and returns true, unless the file is
 * simply not there. */
bool binary_note_unread(struct binary *binary, const char *path);
void binary_files_free(struct binary_files *files);

/* Whether the recording was made on a kernel of the release that runs now. */
bool settings_match_running_release(const struct binary_settings *settings);
