#include "capture/ledger.h"

#include "capture/keeper.h"
#include "replay/chain.h"

static void keep_binary(struct ledger *ledger, struct binary *binary, bool at_once)
{
	if (pair_map_get(&ledger->is_hit, KEY(binary), 0).number)
		return;
	pair_map_set(&ledger->is_hit, KEY(binary), 0, 1);
	vector_add(&ledger->hit, binary);
	keeper_store(ledger->capture->keeper, binary, at_once);
}

static const struct mapping *mark_hit(struct ledger *ledger, const struct scene *scene, u8 cpumode,
				      u64 address)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	struct binary *binary = mapping				   ? mapping->binary :
				cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
								     NULL;

	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (binary)
		keep_binary(ledger, binary, ledger->capture->header.pipe);
	return mapping;
}

static void mark_chain(struct ledger *ledger, const struct sample *sample,
		       const struct scene *scene)
{
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX);
	const struct mapping *mapping = NULL;

	for (u64 address; chain_next(&walk, &address);)
		if (address != CHAIN_CUT &&
		    (!mapping || address - mapping->start >= mapping->end - mapping->start))
			mapping = mark_hit(ledger, scene, walk.cpumode, address);
}

/* `mapping` is that of the sample's own address, or NULL. */
static void weigh(struct ledger *ledger, const struct sample *sample, const struct scene *scene,
		  const struct mapping *mapping)
{
	while (ledger->events.count <= sample->event->index)
		vector_add(&ledger->events, (struct event_ledger){ 0 });

	struct event_ledger *own = vector_at(&ledger->events, sample->event->index);
	struct share share = { 1, sample->period };

	share_add(&own->whole, share);
	cut_stacks_add_sample(&own->cuts, sample, scene);
	if (!mapping || binary_in_kernel(mapping->binary))
		return;
	blame_add(&own->by_binary, (struct blame){ mapping->binary, scene->user, share });

	u64 offset = mapping_offset(mapping, sample->ip);
	u64 place = pair_map_get(&own->places, KEY(mapping->binary), offset).number;
	if (!place) {
		vector_add(&own->by_address, (struct share){ 0 });
		place = own->by_address.count;
		pair_map_set(&own->places, KEY(mapping->binary), offset, place);
	}
	share_add(vector_at(&own->by_address, place - 1), share);
}

void ledger_see(struct ledger *ledger, const struct sample *sample, const struct scene *scene)
{
	weigh(ledger, sample, scene, mark_hit(ledger, scene, sample->cpumode, sample->ip));
	mark_chain(ledger, sample, scene);
	for (u64 i = 0;
	     sample_has(sample, PERF_SAMPLE_BRANCH_STACK) && i < sample->extra.branch_count; i++)
		mark_hit(ledger, scene, scene_cpumode_of(scene, sample->extra.branches[i].from),
			 sample->extra.branches[i].from);
	/* A stored stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(
		    &ledger->capture->header.events.items[sample->event->index]->attr) &&
	    !pair_map_get(&ledger->whole_spaces, KEY(scene->user), 0).number) {
		pair_map_set(&ledger->whole_spaces, KEY(scene->user), 0, 1);
		for (const struct mapping *each = space_next(scene->user, 0); each;
		     each = space_next(scene->user, each->end))
			if (each->executable)
				mark_hit(ledger, scene, PERF_RECORD_MISC_USER, each->start);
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

void ledger_describe(struct ledger *ledger)
{
	AUTO_OUTPUT struct output section = { 0 };

	if (!ledger->capture->options->no_time_span) {
		output_u64(&section, ledger->first_time);
		output_u64(&section, ledger->last_time);
		feature_commit(&ledger->capture->header, FEATURE_SAMPLE_TIME, &section);
	}
	/* A trace may go through any of them. */
	if (ledger->capture->options->all_build_ids || ledger->capture->sampler.tracing)
		vector_foreach(each, &pipeline_catalog(ledger->capture->pipeline)->binaries)
			keep_binary(ledger, *each, false);
	if (ledger->capture->options->no_build_ids)
		return;
	vector_foreach(each, &ledger->hit) {
		const struct binary *binary = *each;

		if (binary->id.size)
			record_add_build_id(&section, &binary->id, binary->path,
					    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
								       PERF_RECORD_MISC_USER);
	}
	feature_commit(&ledger->capture->header, FEATURE_BUILD_ID, &section);
}

/* Jitdump files, and debug files from a server, give their names only to a report. */
static bool may_get_names_later(const struct capture *capture, const struct binary *binary)
{
	return binary->kind == BINARY_JIT ?
		       keeper_has_jit_dumps(capture->keeper) :
		       binary->trouble == TROUBLE_STRIPPED && capture->options->debuginfod;
}

static void note_names(const struct ledger *ledger, const struct event_ledger *own,
		       const struct note_basis *basis)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };

	pair_map_foreach(slot, &own->places) {
		struct binary *binary = (struct binary *)(uintptr_t)slot->first;
		const struct blame *all = blame_find(&own->by_binary, binary);

		/* Only the binaries that could reach a note are worth reading. */
		if (share_percent(all->share, basis) >= 1 &&
		    !binary_symbol_at(binary, slot->second) &&
		    !may_get_names_later(ledger->capture, binary))
			blame_add(&nameless,
				  (struct blame){ binary, all->space,
						  own->by_address.items[slot->value.number - 1] });
	}
	note_missing_names(&nameless, basis);
}

void ledger_note_faults(struct ledger *ledger)
{
	const struct capture *capture = ledger->capture;
	size_t with_samples = 0;

	vector_foreach(own, &ledger->events)
		with_samples += !!own->whole.samples;
	if (!with_samples && !capture->sampler.tracing && !capture->options->no_samples)
		notice("Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.%s",
		       capture_counts_waits(capture->options) ?
			       "" :
			       " If it mostly waits, record with --wall.");
	vector_foreach(own, &ledger->events) {
		struct note_basis basis = {
			capture->header.events.items[own - ledger->events.items], own->whole,
			with_samples > 1
		};

		AUTO_FREE char *without_bpf = capture_explain_no_bpf(capture, basis.event);

		note_cut_stacks(&own->cuts, &basis, without_bpf);
		note_names(ledger, own, &basis);
	}
}

void ledger_clear(struct ledger *ledger)
{
	vector_foreach(own, &ledger->events) {
		blame_list_free(&own->by_binary);
		pair_map_free(&own->places);
		vector_free(&own->by_address);
		cut_stacks_free(&own->cuts);
	}
	vector_free(&ledger->events);
	vector_free(&ledger->hit);
	pair_map_free(&ledger->is_hit);
	pair_map_free(&ledger->whole_spaces);
	record_counts_free(&ledger->counts);
	*ledger = (struct ledger){ ledger->capture };
}
