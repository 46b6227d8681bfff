/* What V8's probe would tell of one piece of optimized code. A test may damage each fact. */
#pragma once

#include "runtimes/v8_code.h"

enum { SCRIPT = 1, OUTER, INNER, CODE, OUTER_POSITIONS, INNER_POSITIONS };

#define SOURCE "outer(\n\ninner()\n\n\n)"
#define SMI(number) ((u64)(number) << 32)

static const struct v8_layout told_layout = { .operand_counts = { 5, 2, 3, 3, 3, 1 },
					      .operation_count = 6 };

struct told {
	struct probe_facts facts;
	void (*damage)(void *context, u64 key, struct output *fact);
	void *context;
};

/* Gives the size that the fact has after its damage. */
static inline u32 tell(struct told *told, u64 key, const void *bytes, size_t size)
{
	AUTO_OUTPUT struct output fact = { 0 };

	output_bytes(&fact, bytes, size);
	told->damage(told->context, key, &fact);
	if (fact.length)
		probe_facts_add(&told->facts, key, fact.data, fact.length);
	return (u32)fact.length;
}

static inline void tell_named(struct told *told, u64 key, const void *fact, size_t size,
			      const char *name)
{
	AUTO_OUTPUT struct output out = { 0 };

	output_bytes(&out, fact, size);
	output_u32(&out, (u32)strlen(name));
	output_text(&out, name);
	tell(told, key, out.data, out.length);
}

/* Maglev's code for outer(), with inner() inlined on line 3. Its call returns to offset 32, or to
 * 100 once the code is given up. The second translation borrows a frame from the first. */
static inline void tell_all(struct told *told)
{
	static const u8 positions[] = { 2, 8 }, outer[] = { 10, 36 }, inner[] = { 6, 72 };
	static const u8 safepoints[] = { 1, [4] = 0x91, [16] = 32, 2, 101, 0 };
	static const u8 translations[] = { 4, 0, 2, 2, 1, 8, 2, 4, 7, 4, 4, 7, 1, 4, 0 };
	static const u64 data[] = { [5] = SMI(0), [8] = SMI(7) };
	const struct cursor parts[V8_PARTS] = {
		[V8_POSITIONS] = { positions, sizeof(positions) },
		[V8_SAFEPOINTS] = { safepoints, sizeof(safepoints) },
		[V8_DEOPTIMIZATION] = { (const u8 *)data, sizeof(data) },
		[V8_TRANSLATIONS] = { translations, sizeof(translations) },
	};
	struct v8_code_fact code = { OUTER, 4096, 104, V8_MAGLEV, 1 };
	struct v8_script_fact script = { .source.width = 1, .source_is_told = true };

	script.source.size = tell(told, v8_piece_key(SCRIPT, V8_SOURCE, 0), SOURCE, sizeof(SOURCE));
	tell_named(told, SCRIPT, &script, sizeof(script), "file:///a%20b.mjs?1");
	tell_named(told, OUTER, &(struct v8_function_fact){ SCRIPT, 1, 18 },
		   sizeof(struct v8_function_fact), "outer");
	tell_named(told, INNER, &(struct v8_function_fact){ SCRIPT, 16, 18 },
		   sizeof(struct v8_function_fact), "");
	tell(told, v8_piece_key(OUTER_POSITIONS, V8_POSITIONS, 0), outer, sizeof(outer));
	tell(told, v8_piece_key(INNER_POSITIONS, V8_POSITIONS, 0), inner, sizeof(inner));
	tell(told, v8_piece_key(CODE, V8_INLINED, V8_OUTERMOST),
	     &(struct v8_inlined_fact){ OUTER, OUTER_POSITIONS, sizeof(outer) },
	     sizeof(struct v8_inlined_fact));
	tell(told, v8_piece_key(CODE, V8_INLINED, 0),
	     &(struct v8_inlined_fact){ INNER, INNER_POSITIONS, sizeof(inner) },
	     sizeof(struct v8_inlined_fact));
	for (enum v8_part part = 0; part < V8_PARTS; part++) {
		code.sizes[part] =
			tell(told, v8_piece_key(CODE, part, 0), parts[part].at, parts[part].left);
	}
	tell(told, CODE, &code, sizeof(code));
}
