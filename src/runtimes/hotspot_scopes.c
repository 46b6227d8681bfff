#include "runtimes/hotspot_scopes.h"

#include "base/text.h"
#include "runtimes/hotspot_flow.h"

#define DEEPEST_INLINING 128

/* The outermost is first. */
struct chain {
	struct {
		u64 method;
		s64 offset; /* in the bytecode; -1 before its start, or where it is not known */
	} links[DEEPEST_INLINING];
	size_t count;
};

/* A scope starts with the scope of its caller, its method's number, and its offset plus one. */
static bool read_chain(const struct jvm *jvm, const struct jvm_blob *blob, u32 scope,
		       struct chain *chain)
{
	size_t at = DEEPEST_INLINING;

	if (!scope) {
		chain->links[0].method = blob->method;
		chain->links[0].offset = -1;
		chain->count = 1;
		return true;
	}
	while (scope && at) {
		struct cursor stream = blob->scopes;

		cursor_bytes(&stream, scope);
		scope = jvm_unpack(jvm, &stream);

		u64 index = jvm_unpack(jvm, &stream) - 1ULL;
		chain->links[--at].offset = jvm_unpack(jvm, &stream) - 1LL;
		if (stream.overrun || index >= blob->metadata.left / sizeof(u64))
			return false;
		chain->links[at].method = ((const raw_u64 *)blob->metadata.at)[index];
	}
	chain->count = DEEPEST_INLINING - at;
	memmove(chain->links, chain->links + at, chain->count * sizeof(chain->links[0]));
	return !scope && chain->links[0].method == blob->method;
}

/* How many frames two chains share. They may be at different places in the last of them. */
static size_t shared_depth(const struct chain *a, const struct chain *b)
{
	size_t depth = 1;

	while (depth < MIN(a->count, b->count) &&
	       a->links[depth - 1].offset == b->links[depth - 1].offset &&
	       a->links[depth].method == b->links[depth].method)
		depth++;
	return depth;
}

static struct jvm_calls name_chain(struct jvm *jvm, const struct chain *chain)
{
	struct jvm_calls calls = { ARENA_ARRAY(&jvm->arena, struct jvm_call, chain->count),
				   chain->count };

	for (size_t i = 0; i < chain->count; i++) {
		struct jvm_method *method = jvm_method_at(jvm, chain->links[i].method);

		if (!method)
			return (struct jvm_calls){ 0 };
		calls.items[chain->count - 1 - i] =
			(struct jvm_call){ method,
					   jvm_method_line(jvm, method, chain->links[i].offset) };
	}
	return calls;
}

static struct jvm_calls common_calls(struct jvm *jvm, const struct jvm_blob *blob,
				     const u32_vector *scopes)
{
	struct chain common, other;
	bool is_sound = read_chain(jvm, blob, scopes->count ? scopes->items[0] : 0, &common);

	for (size_t i = 1; is_sound && i < scopes->count; i++)
		if ((is_sound = read_chain(jvm, blob, scopes->items[i], &other)))
			common.count = shared_depth(&common, &other);
	if (!is_sound) {
		jvm_fail(jvm, JVM_DAMAGED);
		return (struct jvm_calls){ 0 };
	}

	struct jvm_calls calls = name_chain(jvm, &common);
	for (size_t i = 1; calls.count && calls.items->line && i < scopes->count; i++)
		if (read_chain(jvm, blob, scopes->items[i], &other) &&
		    calls.items->line != jvm_method_line(jvm, calls.items->method,
							 other.links[common.count - 1].offset))
			calls.items->line = 0;
	return calls;
}

struct jvm_calls jvm_calls_at(struct jvm *jvm, struct jvm_blob *blob, u64 address,
			      bool is_return_address)
{
	SCOPED(free_scoped) u32_vector scopes = { 0 };
	u32 scope =
		is_return_address || jvm_polls_at(blob, address) ? jvm_scope_at(blob, address) : 0;
	bool is_between = !scope && blob->kind == BLOB_IS_COMPILED;

	/* With all code described, a point ends the instructions that it stands for. */
	if (is_between && jvm->describes_all_code) {
		const struct jvm_point *next = jvm_point_from(blob, address + !is_return_address);

		scope = next ? next->scope : 0;
	}
	is_between &= !jvm->describes_all_code;

	bool is_in_unknown_loop = false;
	if (is_between && jvm->decoder)
		is_in_unknown_loop = !jvm_scopes_around(jvm, blob, address, &scopes);
	else
		vector_add(&scopes, scope);

	struct jvm_calls calls = common_calls(jvm, blob, &scopes);
	calls.may_lack_some = is_between;
	if (is_in_unknown_loop && calls.count && jvm_method_may_call(jvm, calls.items->method)) {
		AUTO_FREE char *name =
			format_text("[loop in or under %s]", calls.items->method->name);

		calls.unknown_loop = arena_text(&jvm->arena, name);
		calls.items->line = 0;
	}
	return calls;
}
