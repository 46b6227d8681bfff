/* The sort keys for the type that a sample's instruction touches. */
#include "profile/key_parts.h"

/* A caller in a stack touches nothing. */
static struct typed_access access_of(const struct subject *subject)
{
	return subject->frame->access ? *subject->frame->access :
					(struct typed_access){ ACCESS_NO_MEMORY };
}

static const char *name_of(const struct subject *subject)
{
	struct typed_access access = access_of(subject);

	return access.type ?:
		       access.outcome == ACCESS_STACK_OPERATION || access.outcome == ACCESS_SPILL ?
		       "(stack operation)" :
		       "(unknown)";
}

static u64 type_identity(const struct subject *subject)
{
	return KEY(access_of(subject).identity) ?: (u8)name_of(subject)[1];
}

static int type_compare(const struct subject *a, const struct subject *b)
{
	return strcmp(name_of(a), name_of(b));
}

KEY_TEXT(type)
{
	output_text(out, name_of(subject));
}

#define PART_KEY(key, unit)                                                                   \
	static u64 key##_identity(const struct subject *subject)                              \
	{                                                                                     \
		return hash_pair(type_identity(subject), access_of(subject).offset / (unit)); \
	}                                                                                     \
	static int key##_compare(const struct subject *a, const struct subject *b)            \
	{                                                                                     \
		return type_compare(a, b) ?:                                                  \
					    COMPARE(access_of(a).offset / (unit),             \
						    access_of(b).offset / (unit));                         \
	}

PART_KEY(member, 1)
PART_KEY(cache_line, CACHE_LINE)

KEY_TEXT(member)
{
	struct typed_access access = access_of(subject);

	output_printf(out, "%s +%#llx (%s)", name_of(subject), access.offset,
		      access.type ? access.member : "no field");
}

KEY_TEXT(cache_line)
{
	output_printf(out, "%s: cache-line %llu", name_of(subject),
		      access_of(subject).offset / CACHE_LINE);
}

const struct sort_key type_keys[] = {
	{ "type", "Data Type", KEY_FUNCTIONS(type), NEED_TYPES, .of_frame = true, .ragged = true },
	{ "typeoff", "Data Type Offset", KEY_FUNCTIONS(member), NEED_TYPES, .of_frame = true,
	  .ragged = true },
	{ "typecln", "Data Type Cacheline", KEY_FUNCTIONS(cache_line), NEED_TYPES, .of_frame = true,
	  .ragged = true },
	{ 0 },
};
