/*
 * perf's configuration files: "[section]" lines, "name = value" lines, and comments after # or ;.
 * A key is "section.name" in lower case, and a later value replaces an earlier one.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct config_entry {
	char *key;
	char *value; /* NULL for a name that stands alone, which means true */
	char *path;
	int line; /* from 1 */
	size_t start, end; /* in the file: from its name to the end of its value */
};

struct config {
	VECTOR(struct config_entry) entries;
};

/* The user's file, on the heap, or NULL without a home. */
char *config_user_path(void);
const char *config_system_path(void);

/* Adds a file's entries; a file that does not exist has none. A bad line is an error with its
 * number. */
FALLIBLE struct error *config_read_file(struct config *config, const char *path);
/* PERF_CONFIG alone if it is set; else the system's file and then the user's. */
FALLIBLE struct error *config_read(struct config *config);
void config_free(struct config *config);

const struct config_entry *config_find(const struct config *config, const char *key);
/* NULL if the key is not set. */
const char *config_text(const struct config *config, const char *key);
bool config_parse_bool(const char *text, bool *value);
/* An error that names the entry's file and line. */
MAKES_ERROR struct error *config_reject(const struct config_entry *entry, const char *fault);
