/* The sort keys for a branch. The row's frame is its source, and the context has its target. */
#include "profile/key_parts.h"

#define FLAGS(subject) (subject)->context->detail.branch_flags

static struct subject target_of(const struct subject *subject)
{
	return (struct subject){ subject->context, subject->context->other };
}

/* A key that does for the source or the target what another does for a sample's own address. */
#define END_KEYS(key, other)                                                            \
	static u64 key##_from_identity(const struct subject *it)                        \
	{                                                                               \
		return (other)->identity(it);                                           \
	}                                                                               \
	static int key##_from_compare(const struct subject *a, const struct subject *b) \
	{                                                                               \
		return (other)->compare(a, b);                                          \
	}                                                                               \
	KEY_TEXT(key##_from)                                                            \
	{                                                                               \
		(other)->text(out, subject, style);                                     \
	}                                                                               \
	static u64 key##_to_identity(const struct subject *it)                          \
	{                                                                               \
		struct subject target = target_of(it);                                  \
                                                                                        \
		return (other)->identity(&target);                                      \
	}                                                                               \
	static int key##_to_compare(const struct subject *a, const struct subject *b)   \
	{                                                                               \
		struct subject first = target_of(a), second = target_of(b);             \
                                                                                        \
		return (other)->compare(&first, &second);                               \
	}                                                                               \
	KEY_TEXT(key##_to)                                                              \
	{                                                                               \
		struct subject target = target_of(subject);                             \
                                                                                        \
		(other)->text(out, &target, style);                                     \
	}

END_KEYS(dso, &sort_keys[KEY_DSO])
END_KEYS(symbol, &sort_keys[KEY_SYMBOL])
END_KEYS(line, &sort_keys[KEY_LINE])
END_KEYS(address, instruction_key)
NUMBER_KEY(mispredicted, FLAGS(it) & (BRANCH_MISPREDICTED | BRANCH_PREDICTED))
NUMBER_KEY(aborted, FLAGS(it) & BRANCH_ABORT)
NUMBER_KEY(in_transaction, FLAGS(it) & BRANCH_IN_TRANSACTION)
NUMBER_KEY(cycles, BRANCH_CYCLES(FLAGS(it)))

KEY_TEXT(mispredicted)
{
	output_text(out, FLAGS(subject) & BRANCH_PREDICTED    ? "N" :
			 FLAGS(subject) & BRANCH_MISPREDICTED ? "Y" :
								"N/A");
}

KEY_TEXT(aborted)
{
	output_char(out, FLAGS(subject) & BRANCH_ABORT ? 'A' : '.');
}

KEY_TEXT(in_transaction)
{
	output_char(out, FLAGS(subject) & BRANCH_IN_TRANSACTION ? 'T' : '.');
}

KEY_TEXT(cycles)
{
	if (BRANCH_CYCLES(FLAGS(subject)))
		output_printf(out, "%u", BRANCH_CYCLES(FLAGS(subject)));
	else
		output_char(out, '-');
}

const struct sort_key branch_keys[] = {
	{ "dso_from", "Source Shared Object", KEY_FUNCTIONS(dso_from), NEED_BRANCHES,
	  .of_frame = true },
	{ "dso_to", "Target Shared Object", KEY_FUNCTIONS(dso_to), NEED_BRANCHES },
	{ "symbol_from", "Source Symbol", KEY_FUNCTIONS(symbol_from), NEED_BRANCHES,
	  .of_frame = true },
	{ "symbol_to", "Target Symbol", KEY_FUNCTIONS(symbol_to), NEED_BRANCHES },
	{ "srcline_from", "From Source:Line", KEY_FUNCTIONS(line_from), NEED_BRANCHES | NEED_LINES,
	  .of_frame = true },
	{ "srcline_to", "To Source:Line", KEY_FUNCTIONS(line_to), NEED_BRANCHES | NEED_LINES },
	{ "addr_from", "Source Address", KEY_FUNCTIONS(address_from), NEED_BRANCHES,
	  .of_frame = true },
	{ "addr_to", "Target Address", KEY_FUNCTIONS(address_to), NEED_BRANCHES },
	{ "mispredict", "Branch Mispredicted", KEY_FUNCTIONS(mispredicted), NEED_BRANCHES },
	{ "abort", "Transaction abort", KEY_FUNCTIONS(aborted), NEED_BRANCHES },
	{ "in_tx", "Branch in transaction", KEY_FUNCTIONS(in_transaction), NEED_BRANCHES },
	{ "cycles", "Basic Block Cycles", KEY_FUNCTIONS(cycles), NEED_BRANCHES },
	{ 0 },
};
