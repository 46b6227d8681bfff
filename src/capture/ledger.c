#include "capture/ledger.h"

#include "capture/keeper.h"
#include "replay/chain.h"

static const struct mapping *mark_hit(struct ledger *ledger, const struct scene *scene, u8 cpumode,
				      u64 address, u64 samples)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	struct binary *binary = mapping				   ? mapping->binary :
				cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
								     NULL;
	size_t known = ledger->hit.entries.count;

	if (binary)
		blame_add(&ledger->hit, binary, samples);
	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (ledger->hit.entries.count > known)
		keeper_store(ledger->capture->keeper, binary, ledger->capture->header.pipe);
	return mapping;
}

static void mark_chain(struct ledger *ledger, const struct sample *sample,
		       const struct scene *scene)
{
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX);
	const struct mapping *mapping = NULL;

	for (u64 address, previous = 0; chain_next(&walk, &address); previous = address) {
		if (address == CHAIN_CUT)
			cut_stacks_add(
				&ledger->cuts, mapping && walk.place > 1 ? mapping->binary : NULL,
				mapping ? mapping_offset(mapping, previous) : 0,
				sample->cpumode == PERF_RECORD_MISC_KERNEL && walk.place <= 2, 1);
		else if (!mapping || address - mapping->start >= mapping->end - mapping->start)
			mapping = mark_hit(ledger, scene, walk.cpumode, address, 0);
	}
}

void ledger_see(struct ledger *ledger, const struct sample *sample, const struct scene *scene)
{
	const struct mapping *mapping = mark_hit(ledger, scene, sample->cpumode, sample->ip, 1);

	ledger->seen++;
	if (mapping && !binary_in_kernel(mapping->binary)) {
		u64 binary = KEY(mapping->binary), offset = mapping_offset(mapping, sample->ip);

		pair_map_set(&ledger->samples_by_address, binary, offset,
			     pair_map_get(&ledger->samples_by_address, binary, offset).number + 1);
	}
	mark_chain(ledger, sample, scene);
	for (u64 i = 0;
	     sample_has(sample, PERF_SAMPLE_BRANCH_STACK) && i < sample->extra.branch_count; i++)
		mark_hit(ledger, scene, scene_cpumode_of(scene, sample->extra.branches[i].from),
			 sample->extra.branches[i].from, 0);
	/* A stored stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(
		    &ledger->capture->header.events.items[sample->event->index]->attr) &&
	    !pair_map_get(&ledger->whole_spaces, KEY(scene->user), 0).number) {
		pair_map_set(&ledger->whole_spaces, KEY(scene->user), 0, 1);
		for (const struct mapping *each = space_next(scene->user, 0); each;
		     each = space_next(scene->user, each->end))
			if (each->executable)
				mark_hit(ledger, scene, PERF_RECORD_MISC_USER, each->start, 0);
	}
}

void ledger_count(struct ledger *ledger, const struct record *record)
{
	const struct header *header = &ledger->capture->header;
	u64 time = record->type == PERF_RECORD_SAMPLE ? record_time(header, record) : 0;

	record_counts_add_one(&ledger->counts, header, record);
	ledger->first_time = ledger->first_time ?: time;
	ledger->last_time = MAX(ledger->last_time, time);
}

/* A trace may go through any of them. */
static void mark_all(struct ledger *ledger)
{
	vector_foreach(each, &pipeline_catalog(ledger->capture->pipeline)->binaries) {
		if (pair_map_get(&ledger->hit.places, KEY(*each), 0).number)
			continue;
		blame_add(&ledger->hit, *each, 0);
		keeper_store(ledger->capture->keeper, *each, false);
	}
}

void ledger_describe(struct ledger *ledger)
{
	AUTO_OUTPUT struct output section = { 0 };

	if (!ledger->capture->options->no_time_span) {
		output_u64(&section, ledger->first_time);
		output_u64(&section, ledger->last_time);
		feature_commit(&ledger->capture->header, FEATURE_SAMPLE_TIME, &section);
	}
	if (ledger->capture->options->all_build_ids || ledger->capture->sampler.tracing)
		mark_all(ledger);
	if (ledger->capture->options->no_build_ids)
		return;
	vector_foreach(entry, &ledger->hit.entries) {
		const struct binary *binary = entry->binary;

		if (binary->id.size)
			record_add_build_id(&section, &binary->id, binary->path,
					    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
								       PERF_RECORD_MISC_USER);
	}
	feature_commit(&ledger->capture->header, FEATURE_BUILD_ID, &section);
}

/* Only the binaries that could reach a note are worth reading. */
static bool is_busy(const struct ledger *ledger, const struct binary *binary)
{
	return ledger->hit.entries
			       .items[pair_map_get(&ledger->hit.places, KEY(binary), 0).number - 1]
			       .samples *
		       100 >=
	       ledger->seen;
}

void ledger_note_faults(struct ledger *ledger)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };

	if (!ledger->seen && !ledger->capture->sampler.tracing &&
	    !ledger->capture->options->no_samples)
		notice("Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.");
	note_cut_stacks(&ledger->cuts, ledger->seen, CUT_REMEDY);
	pair_map_foreach(slot, &ledger->samples_by_address) {
		struct binary *binary = (struct binary *)(uintptr_t)slot->first;

		if (is_busy(ledger, binary) &&
		    !(binary->kind == BINARY_JIT &&
		      keeper_has_jit_dumps(ledger->capture->keeper)) &&
		    !binary_symbol_at(binary, slot->second))
			blame_add(&nameless, binary, slot->value.number);
	}
	note_missing_names(&nameless, ledger->seen);
}

void ledger_clear(struct ledger *ledger)
{
	blame_list_free(&ledger->hit);
	blame_list_free(&ledger->cuts.no_rule);
	pair_map_free(&ledger->samples_by_address);
	pair_map_free(&ledger->whole_spaces);
	record_counts_free(&ledger->counts);
	*ledger = (struct ledger){ ledger->capture };
}
