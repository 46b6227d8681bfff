/* Samples by the type that they touch, and a type's layout with the weight of each member. */
#pragma once

#include "profile/selection.h"

#define MOST_LAYOUT_LINES 20000

struct hot_type {
	struct data_type *type;
	struct binary *binary;
	u64 period;
	bool estimated; /* some of its samples came late */
	u32_vector tallies;
};

typedef VECTOR(struct hot_type) hot_type_vector;

/* Types of one name and size are one. Heaviest first. The profile needs NEED_TYPES. */
void selection_types(const struct selection *selection, const struct catalog *catalog,
		     hot_type_vector *types);
void hot_types_free(hot_type_vector *types);
bool types_are_alike(const struct data_type *a, const struct data_type *b);

enum layout_kind {
	LAYOUT_MEMBER,
	LAYOUT_OPEN, /* a member, or the type itself, whose own members follow */
	LAYOUT_CLOSE,
	LAYOUT_HOLE,
	LAYOUT_BOUNDARY, /* a cache line starts, if the type starts one */
};

struct layout_line {
	enum layout_kind kind;
	u32 depth;
	struct member member; /* its offset is from the start of the whole type */
	struct weight *weights; /* by event; NULL for what is no member */
};

struct type_layout {
	VECTOR(struct layout_line) lines; /* the first is the type itself */
	struct arena arena;
};

void type_layout_make(struct type_layout *layout, const struct selection *selection,
		      const struct hot_type *type);
void type_layout_free(struct type_layout *layout);
