/* The hash that a linker stores in a binary. Recordings hold at most its first 20 bytes. */
#pragma once

#include "base/types.h"

#define BUILD_ID_MAX 20

struct build_id {
	u8 size; /* 0 when unknown */
	u8 bytes[BUILD_ID_MAX]; /* zeros after `size` */
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Ignores the size, which old recordings give as 20 whatever it was. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_text(const struct build_id *id);
bool build_id_parse(const char *text, struct build_id *id);
/* Finds it among ELF notes in this machine's byte order. */
struct build_id build_id_in_notes(const void *notes, size_t size);
