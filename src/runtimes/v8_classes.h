/*
 * The class of each method in a script. V8 does not record it with the function, so it comes from
 * the source: a method starts at a parenthesis that lies directly in the body of its class.
 */
#pragma once

#include "base/text.h"

struct v8_method {
	u32 start; /* in characters */
	u32 owner; /* among the names */
};

/* A zero-filled one has no class. */
struct v8_classes {
	VECTOR(struct v8_method) methods;
	text_vector names;
};

/* The text has `length` characters of Latin-1 or UTF-16, by their `width`. If its brackets, strings
 * and comments do not all close, it has been misread, and gives no class. */
void v8_classes_read(struct v8_classes *classes, const u8 *text, u32 length, u32 width);
/* For the function that starts there; NULL for a constructor, and for what is no method. */
const char *v8_class_at(const struct v8_classes *classes, s64 start);
void v8_classes_free(struct v8_classes *classes);
