#include "perfdata/feature_swap.h"

#include "perfdata/writer.h"

/* 4 and 8 are numbers of so many bytes, t is a text, and brackets repeat as often as the number
 * before them says. A star takes so many 4s as there are CPUs, and a plus 8s to the end. A section
 * may end early. */
static const char *const layouts[FEATURE_COUNT] = {
	[FEATURE_HOSTNAME] = "t",
	[FEATURE_OSRELEASE] = "t",
	[FEATURE_VERSION] = "t",
	[FEATURE_ARCH] = "t",
	[FEATURE_NRCPUS] = "44",
	[FEATURE_CPUDESC] = "t",
	[FEATURE_CPUID] = "t",
	[FEATURE_TOTAL_MEM] = "8",
	[FEATURE_CMDLINE] = "4(t)",
	[FEATURE_CPU_TOPOLOGY] = "4(t)4(t)**4(t)*",
	[FEATURE_NUMA_TOPOLOGY] = "4(488t)",
	[FEATURE_BRANCH_STACK] = "",
	[FEATURE_PMU_MAPPINGS] = "4(4t)",
	[FEATURE_STAT] = "",
	[FEATURE_CACHE] = "44(4444ttt)",
	[FEATURE_SAMPLE_TIME] = "88",
	[FEATURE_MEM_TOPOLOGY] = "+",
	[FEATURE_CLOCKID] = "8",
	[FEATURE_CPU_PMU_CAPS] = "4(tt)",
	[FEATURE_CLOCK_DATA] = "4488",
	[FEATURE_HYBRID_TOPOLOGY] = "4(tt)",
	[FEATURE_PMU_CAPS] = "4(4(tt)t)",
};

struct swapper {
	struct cursor from;
	struct output to;
	u32 cpus;
};

static const char *after_bracket(const char *layout)
{
	for (int depth = 1; depth; layout++)
		depth += (*layout == '(') - (*layout == ')');
	return layout;
}

static void copy_part(struct swapper *swapper, const char *layout)
{
	struct cursor *from = &swapper->from;
	u32 number = 0;

	while (*layout && *layout != ')' && from->left) {
		char item = *layout++;

		if (item == '4' || item == 't')
			output_u32(&swapper->to, number = cursor_u32(from));
		if (item == 't') {
			struct cursor text = cursor_part(from, number);

			output_bytes(&swapper->to, text.at, text.left);
		}
		for (u64 count = item == '+' ? UINT64_MAX : (u64)(item == '8'); count && from->left;
		     count--)
			output_u64(&swapper->to, cursor_u64(from));
		for (u32 count = item == '*' ? swapper->cpus : 0; count && from->left; count--)
			output_u32(&swapper->to, cursor_u32(from));
		for (; item == '(' && number && from->left; number--)
			copy_part(swapper, layout);
		layout = item == '(' ? after_bracket(layout) : layout;
	}
}

void features_copy_swapped(struct header *to, const struct header *from)
{
	struct cursor counts = from->features[FEATURE_NRCPUS];
	struct swapper swapper = { .cpus = cursor_u32(&counts) };

	memset(to->features, 0, sizeof(to->features));
	to->features[FEATURE_TRACING_DATA] = from->features[FEATURE_TRACING_DATA];
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!layouts[feature] || !header_has(from, feature))
			continue;
		swapper.from = from->features[feature];
		output_room(&swapper.to, 1);
		copy_part(&swapper, layouts[feature]);
		feature_commit(to, feature, &swapper.to);
	}
	output_free(&swapper.to);
}
