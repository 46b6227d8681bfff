/* Changes a configuration file, and leaves all else in it as it is. */
#pragma once

#include "base/config.h"

FALLIBLE struct error *config_check_key(const char *key);
/* Replaces the file at once, so that no reader sees half of it. A file with a bad line is not
 * touched. */
FALLIBLE struct error *config_set(const char *path, const char *key, const char *value);
