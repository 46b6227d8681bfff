#include "runtimes/hotspot_flow.h"

#include "disasm/lift.h"

#define MOST_INSTRUCTIONS 65536
#define MOST_VISITS 2048
#define LONGEST_SLOW_PATH 32
#define NOWHERE UINT32_MAX

/* An instruction. Others are named by their indexes. */
struct node {
	u32 offset, scope;
	u32 target; /* of a jump or a branch */
	u32 first_source, next_source; /* a list of those that have one target */
	u32 reached_in[2]; /* the last search that came here, going backward and forward */
	u8 flow;
	bool goes_on, leaves, pads, polls, calls_vm;
};

struct jvm_flow {
	struct node *items;
	size_t count;
	u32 search;
};

static struct node decode(struct jvm *jvm, const struct jvm_blob *blob, u64 *address)
{
	struct lifted it = { .address = *address, .through = NO_REGISTER };

	lift_x86(jvm->decoder, jvm_blob_code(blob, it.address), &it);
	*address += it.size;

	bool jumps = it.flow == FLOW_JUMP || it.flow == FLOW_BRANCH;
	bool stays = jumps && it.target >= blob->code && it.target < blob->stubs;
	struct node node = {
		.offset = (u32)(it.address - blob->code),
		.target = stays ? (u32)(it.target - blob->code) : NOWHERE,
		.first_source = NOWHERE,
		.flow = it.flow,
		.goes_on = !it.stops && it.flow != FLOW_JUMP && it.flow != FLOW_RETURN,
		.leaves = it.flow == FLOW_RETURN || (jumps && !stays),
		.pads = it.pads || it.stops,
		.polls = jvm_polls_at(blob, it.address),
	};
	if (it.flow == FLOW_CALL || node.polls)
		node.scope = jvm_scope_at(blob, node.polls ? it.address : *address);
	if (it.flow == FLOW_CALL && node.scope && it.target) {
		enum jvm_blob_kind callee = jvm_callee_kind(jvm, it.target);

		node.calls_vm = callee == BLOB_IS_TRAP || callee == BLOB_IS_STUB;
		node.goes_on = callee != BLOB_IS_TRAP;
	}
	return node;
}

static u32 node_at(const struct jvm_flow *flow, u64 offset)
{
	size_t before = vector_partition_point(flow, node, node->offset < offset);

	return before < flow->count && flow->items[before].offset == offset ? (u32)before : NOWHERE;
}

/* A branch that leads straight to a call of the VM is a check, such as that of an index, and has
 * the scope of that call. */
static u32 scope_of_check(const struct jvm_flow *flow, u32 at)
{
	for (u32 steps = 0; at < flow->count && steps < LONGEST_SLOW_PATH; steps++) {
		const struct node *node = &flow->items[at];

		if (node->calls_vm)
			return node->scope;
		if (node->flow != FLOW_JUMP && (node->flow != FLOW_ON || !node->goes_on))
			break;
		at = node->flow == FLOW_JUMP ? node->target : at + 1;
	}
	return 0;
}

static struct jvm_flow *build(struct jvm *jvm, const struct jvm_blob *blob)
{
	struct jvm_flow *flow = ARENA_NEW(&jvm->arena, struct jvm_flow);
	AUTO_VECTOR(struct node) nodes = { 0 };

	for (u64 address = blob->code; address < blob->stubs && nodes.count < MOST_INSTRUCTIONS &&
				       jvm_blob_code(blob, address).left;)
		vector_add(&nodes, decode(jvm, blob, &address));
	flow->items = arena_copy(&jvm->arena, nodes.items, nodes.count * sizeof(struct node));
	flow->count = nodes.count;
	for (u32 i = 0; i < flow->count; i++) {
		struct node *node = &flow->items[i];

		if (node->target == NOWHERE)
			continue;
		node->target = node_at(flow, node->target);
		node->leaves = node->target == NOWHERE;
		if (!node->leaves) {
			node->next_source = flow->items[node->target].first_source;
			flow->items[node->target].first_source = i;
		}
	}
	vector_foreach(node, flow)
		if (node->flow == FLOW_BRANCH)
			node->scope = scope_of_check(flow, node->target);
	return flow;
}

static void add_before(const struct jvm_flow *flow, u32 at, u32_vector *pending, u32_vector *scopes)
{
	const struct node *node = &flow->items[at];
	bool follows = at && node[-1].goes_on;

	if (follows)
		vector_add(pending, at - 1);
	for (u32 source = node->first_source; source != NOWHERE;
	     source = flow->items[source].next_source)
		vector_add(pending, source);
	/* The start, a handler of exceptions, or a case of a switch. */
	if (!follows && node->first_source == NOWHERE && !(at && node->pads))
		vector_add(scopes, 0);
}

static void add_after(const struct jvm_flow *flow, u32 at, u32_vector *pending, u32_vector *scopes)
{
	const struct node *node = &flow->items[at];

	if (node->goes_on && at + 1 < flow->count)
		vector_add(pending, at + 1);
	if (node->target != NOWHERE)
		vector_add(pending, node->target);
	if (node->leaves)
		vector_add(scopes, 0);
}

/* Goes as far as the nearest points. A poll that both directions lead to is that of a loop. */
static void spread(struct jvm_flow *flow, u32 start, bool forward, u32_vector *scopes,
		   u32_vector *loops)
{
	SCOPED(free_scoped) u32_vector pending = { 0 };

	if (forward)
		vector_add(&pending, start);
	else
		add_before(flow, start, &pending, scopes);
	for (u32 visits = 0; pending.count && visits < MOST_VISITS; visits++) {
		u32 at = pending.items[--pending.count];
		struct node *node = &flow->items[at];

		if (node->reached_in[forward] == flow->search)
			continue;
		node->reached_in[forward] = flow->search;
		if (node->scope)
			vector_add(scopes, node->scope);
		else if (forward)
			add_after(flow, at, &pending, scopes);
		else
			add_before(flow, at, &pending, scopes);
		if (node->polls && node->reached_in[!forward] == flow->search)
			vector_add(loops, node->scope);
	}
	if (pending.count)
		vector_add(scopes, 0);
}

bool jvm_scopes_around(struct jvm *jvm, struct jvm_blob *blob, u64 address, u32_vector *scopes)
{
	struct jvm_flow *flow = blob->flow = blob->flow ?: build(jvm, blob);
	SCOPED(free_scoped) u32_vector loops = { 0 };
	u32 at = node_at(flow, address - blob->code);

	if (at == NOWHERE || flow->items[at].scope) {
		vector_add(scopes, at == NOWHERE ? 0 : flow->items[at].scope);
		return true;
	}
	flow->search++;
	spread(flow, at, false, scopes, &loops);
	spread(flow, at, true, scopes, &loops);
	/* Where counted loops poll, one that does not is the inner part of one that does. */
	if (!jvm->counted_loops_poll && flow->items[at].reached_in[false] == flow->search)
		return false;
	if (loops.count)
		scopes->count = 0;
	vector_foreach(scope, &loops)
		vector_add(scopes, *scope);
	return true;
}
