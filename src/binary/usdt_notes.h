/* The USDT probes that a program's authors have put into it. */
#pragma once

#include "binary/image.h"

/* The texts point into the image. */
struct usdt_note {
	const char *provider, *name;
	const char *arguments; /* as in "-4@%edi 8@16(%rbx)" */
	u64 address, offset; /* the second in the file */
	u64 semaphore; /* the offset of the word that turns it on, or 0 */
};

typedef VECTOR(struct usdt_note) usdt_note_vector;

/* Adds those of a 64-bit file. */
void usdt_notes_read(const struct image *image, usdt_note_vector *notes);
