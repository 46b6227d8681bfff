/*
 * Finds a binary's ELF files: the file itself, its copy in the cache, and separate debug files.
 * They are tried in a fixed order, each opened at most once. One with another build id is never
 * used.
 */
#pragma once

#include "binary/binary.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* The file as it was mapped, or NULL with binary->trouble saying why. */
const struct image *binary_executable(struct binary *binary);
/* The first of the binary's files that has a section, or NULL. */
const struct image *binary_image_with(struct binary *binary, const char *section);
/* The file of shared DWARF that one of them names, or NULL. The caller closes it. */
struct image *binary_find_shared(const struct binary *binary, const struct image *user);
/* Whether a file of the binary's is in the cache, or among this machine's own debug files. */
bool binary_file_will_last(const struct binary *binary, const struct image *image);

/* Opens a path in the root that the binary ran in: its process's while recording, and later that
 * of --symfs or our own. -1 with errno set if it cannot. */
int binary_open_in_root(const struct binary *binary, const char *path);
/* Takes over the descriptor. While recording, the image keeps it. NULL if it is not ELF. */
struct image *binary_open_image(const struct binary *binary, int fd, const char *path);
/* After a failure to open one of its files: remembers errno and returns true, unless the file is
 * simply not there. */
bool binary_note_unread(struct binary *binary, const char *path);
void binary_files_free(struct binary_files *files);

/* Whether the recording was made on a kernel of the release that runs now. */
bool settings_match_running_release(const struct binary_settings *settings);
