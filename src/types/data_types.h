/* The types of a binary's DWARF, read as they are asked for. They last as long as their set. */
#pragma once

#include "base/intern.h"
#include "base/output.h"
#include "base/vector.h"

#include <elfutils/libdw.h>

enum type_kind { TYPE_VOID, TYPE_SCALAR, TYPE_POINTER, TYPE_RECORD, TYPE_UNION, TYPE_ARRAY };

struct member {
	const char *name; /* "" if it has none, as a base class */
	struct data_type *type;
	u64 offset, size;
	u32 bits; /* of a bit field */
};

struct data_type {
	const char *name; /* printable: "struct node", "u32", "char*" */
	enum type_kind kind;
	u64 size; /* 0 if it is not known, and for an array that has no end */

	struct data_types *set;
	Dwarf_Die die; /* without typedefs and qualifiers */
	struct member *members;
	u32 member_count;
	bool has_members;
};

struct data_types;
struct sources;

struct data_types *data_types_new(struct sources *sources);
void data_types_free(struct data_types *types);

/* The type of a variable or a member, or the result of a function. Never NULL. */
NEVER_NULL struct data_type *data_type_of(struct data_types *types, Dwarf_Die *die);
/* What a pointer points at, or an array's element. */
NEVER_NULL struct data_type *data_type_inner(struct data_type *type);
/* In the order of their offsets. */
const struct member *data_type_members(struct data_type *type, u32 *count);
/* The first member that covers an offset, or NULL. A last array without a size covers all after it.
 */
const struct member *data_type_member_at(struct data_type *type, u64 offset);
/* The scalar or pointer that starts at an offset, or NULL. In a union a pointer is preferred. */
struct data_type *data_type_leaf_at(struct data_type *type, u64 offset);
/* "position.x" */
void type_print_path(struct output *out, struct data_type *type, u64 offset);

struct global {
	u64 address;
	struct data_type *type;
};

/* The variable that lies at an address, or NULL. */
const struct global *data_types_global(struct data_types *types, u64 address);
/* Where a variable is, if that is one fixed address. */
bool variable_address(Dwarf_Die *die, u64 *address);

#define MAX_TYPE_NESTING 32
