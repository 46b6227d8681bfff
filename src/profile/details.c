#include "profile/details.h"

#include "base/workers.h"

/* A tracepoint's type, flags and thread. */
#define COMMON_SIZE 8

#define KEPT_FLAGS (BRANCH_MISPREDICTED | BRANCH_PREDICTED | BRANCH_IN_TRANSACTION | BRANCH_ABORT)
#define CYCLE_BITS (0xffffULL << 4)

/* Only what is needed, since each distinct detail takes memory. */
static struct detail detail_of(unsigned needs, const struct parallelism *parallelism,
			       const struct sample *sample)
{
	const struct sample_extras *extra = &sample->extra;
	struct detail detail = { .address = needs & NEED_DATA_ADDRESSES ? sample->address : 0 };

#define TAKE(need, fields, member) \
	(detail.member = needs & (need) && sample_has(sample, fields) ? extra->member : 0)
	TAKE(NEED_DATA_SOURCES, PERF_SAMPLE_DATA_SRC, data_source);
	TAKE(NEED_WEIGHTS, PERF_SAMPLE_WEIGHT_TYPE, weight);
	TAKE(NEED_WEIGHTS, PERF_SAMPLE_WEIGHT_STRUCT, instruction_latency);
	TAKE(NEED_WEIGHTS, PERF_SAMPLE_WEIGHT_STRUCT, third_weight);
	TAKE(NEED_PAGES, PERF_SAMPLE_PHYS_ADDR, physical_address);
	TAKE(NEED_PAGES, PERF_SAMPLE_DATA_PAGE_SIZE, data_page_size);
	TAKE(NEED_PAGES, PERF_SAMPLE_CODE_PAGE_SIZE, code_page_size);
	TAKE(NEED_PAGES, PERF_SAMPLE_TRANSACTION, transaction);
	if (needs & NEED_STATES)
		detail.state = (u16)record_state(sample->record);
	if (needs & NEED_PARALLELISM)
		detail.parallelism =
			(u16)MIN(parallelism_at(parallelism, sample->time), UINT16_MAX);
	return detail;
}

static void add_to_chain(u64_vector *chain, const struct scene *scene, u64 address)
{
	vector_add(chain, (u64)(scene_cpumode_of(scene, address) == PERF_RECORD_MISC_KERNEL ?
					PERF_CONTEXT_KERNEL :
					PERF_CONTEXT_USER));
	vector_add(chain, address);
}

/* The way by which the thread came here, latest first, and then its callers. */
static void make_history(const struct scene *scene, struct sample *sample, u64_vector *chain)
{
	struct chain_walk walk = sample_walk(sample, UINT32_MAX);
	u64 address;

	chain->count = 0;
	for (const struct branch *branch = sample->extra.branches;
	     branch < sample->extra.branches + sample->extra.branch_count; branch++) {
		if (!branch->from || !branch->to)
			continue;
		add_to_chain(chain, scene, branch->to);
		add_to_chain(chain, scene, branch->from);
	}
	for (bool first = true; chain_next(&walk, &address); first = false)
		if (!first || !chain->count)
			add_to_chain(chain, scene, address);
	sample->chain = chain->items;
	sample->chain_length = chain->count;
}

void details_visit(unsigned needs, const struct parallelism *parallelism, const struct scene *scene,
		   const struct sample *sample, u64_vector *chain, detail_visitor *visit,
		   void *context)
{
	const struct branch *branches = sample->extra.branches;
	u64 count = attr_has_branches(&sample->event->attr) ? sample->extra.branch_count : 0;
	struct detail detail = detail_of(needs, parallelism, sample);
	struct sample part = *sample;

	if (needs & NEED_LATENCY_WEIGHT)
		part.period =
			sample_has(sample, PERF_SAMPLE_WEIGHT_TYPE) ? sample->extra.weight ?: 1 : 1;
	if (needs & NEED_HISTORY && count)
		make_history(scene, &part, chain);
	if (!(needs & NEED_BRANCHES))
		visit(context, &part, &detail);
	part.chain_length = 0;
	for (u64 i = 0; needs & (NEED_BRANCHES | NEED_BLOCKS) && i < count; i++) {
		part.ip = branches[i].from;
		part.cpumode = scene_cpumode_of(scene, part.ip);
		part.period = 1;
		detail.address = branches[i].to;
		detail.branch_flags = (u32)(branches[i].flags & (KEPT_FLAGS | CYCLE_BITS));
		if (needs & NEED_BRANCHES)
			visit(context, &part, &detail);
		part.period = BRANCH_CYCLES(branches[i].flags);
		if (needs & NEED_BLOCKS && part.ip)
			visit(context, &part,
			      &(struct detail){ .address = i + 1 < count ? branches[i + 1].to : 0,
						.branch_flags = detail.branch_flags & KEPT_FLAGS,
						.is_block = true });
	}
}

/* So many of its first bytes make no difference to a payload. */
static size_t ignored_size(const struct tracepoint *format)
{
	return format->prints_common ? 0 : COMMON_SIZE;
}

static const struct tracepoint_payload *make_payload(struct payloads *payloads,
						     const struct tracepoint *format,
						     const struct sample *sample)
{
	struct profile *profile = payloads->profile;
	struct cursor raw = sample->extra.raw;
	size_t ignored = ignored_size(format);
	AUTO_OUTPUT struct output made = { 0 };
	LOCK(payloads->mutex);

	tracepoint_print(&made, format, raw);

	struct tracepoint_payload head = { profile->formats.items[sample->event->index],
					   intern_text(&profile->pool, output_string(&made)),
					   raw.left };
	made.length = 0;
	output_bytes(&made, &head, sizeof(head));
	output_repeat(&made, 0, (s64)ignored);
	output_bytes(&made, raw.at + ignored, raw.left - ignored);
	return intern_bytes(&profile->pool, made.data, made.length);
}

const struct tracepoint_payload *details_payload(struct payloads *payloads,
						 const struct tracepoints *tracepoints,
						 const struct sample *sample)
{
	const struct tracepoint *format = tracepoint_of(tracepoints, sample->event);
	struct cursor raw = sample->extra.raw;

	if (!format || raw.left < COMMON_SIZE)
		return NULL;

	size_t ignored = ignored_size(format);
	u64 hash = hash_bytes(raw.at + ignored, raw.left - ignored, sample->event->index);
	struct hash_probe probe = hash_probe(&payloads->seen, hash);
	const struct tracepoint_payload *payload;

	while ((payload = hash_next(&probe)))
		if (payload->format == payloads->profile->formats.items[sample->event->index] &&
		    payload->size == raw.left &&
		    !memcmp(payload->bytes + ignored, raw.at + ignored, raw.left - ignored))
			return payload;
	payload = make_payload(payloads, format, sample);
	hash_index_add(&payloads->seen, hash, (void *)payload);
	return payload;
}

u32 details_add_address(struct namer *namer, const struct scene *scene, const struct detail *detail)
{
	unsigned needs = namer->builder.profile->options.needs;
	u8 cpumode = scene_cpumode_of(scene, detail->address);

	if (!(needs & (NEED_BRANCHES | NEED_BLOCKS)) ||
	    (!detail->is_block && needs & NEED_DATA_ADDRESSES))
		cpumode = cpumode ?: cpumode_of_address(detail->address);
	return namer_add(namer, scene, cpumode, detail->address, ADDRESS_SAMPLED);
}

struct branch_sums {
	u64 count, predicted, known, cycles;
};

/* Gives each frame of a history its line, and to a branch's source what is known of the branch. */
static void describe_history(struct profile *profile)
{
	SCOPED(pair_map_free) struct pair_map sums = { 0 };
	AUTO_OUTPUT struct output text = { 0 };

	vector_foreach(block, &profile->blocks) {
		u64 source = KEY(profile->frames.items[block->self].location);
		struct branch_sums *sum = pair_map_get(&sums, source, 0).pointer ?:
						  ARENA_NEW(&profile->stacks, struct branch_sums);

		pair_map_set_pointer(&sums, source, 0, sum);
		sum->count += block->samples;
		sum->cycles += block->period;
		sum->known += block->context->detail.branch_flags &
					      (BRANCH_PREDICTED | BRANCH_MISPREDICTED) ?
				      block->samples :
				      0;
		sum->predicted +=
			block->context->detail.branch_flags & BRANCH_PREDICTED ? block->samples : 0;
	}
	vector_foreach(frame, &profile->frames) {
		const struct branch_sums *sum =
			frame->location ? pair_map_get(&sums, KEY(frame->location), 0).constant :
					  NULL;
		const struct source_frame *source = frame->source;

		text.length = 0;
		if (source && source->file)
			output_printf(&text, " %s", frame->line);
		else if (frame->name && frame->location)
			output_printf(&text, " +%llu", frame->location->offset);

		size_t start = text.length;
		if (sum && sum->predicted < sum->known)
			output_printf(&text, " (predicted:%.1f%%",
				      100.0 * (double)sum->predicted / (double)sum->known);
		if (sum && sum->cycles)
			output_printf(&text, " %scycles:%llu", text.length > start ? "" : "(",
				      sum->cycles / sum->count);
		output_text(&text, text.length > start ? ")" : "");
		frame->remark = intern_text(&profile->pool, output_string(&text));
	}
}

void details_finish(struct profile *profile)
{
	size_t kept = 0;

	if (!(profile->options.needs & DETAIL_NEEDS))
		return;
	vector_foreach(tally, &profile->tallies) {
		if (tally->context->detail.is_block)
			vector_add(&profile->blocks, *tally);
		else
			profile->tallies.items[kept++] = *tally;
	}
	profile->tallies.count = kept;
	if (profile->options.needs & NEED_HISTORY)
		describe_history(profile);
}
