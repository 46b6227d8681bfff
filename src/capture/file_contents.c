#include "capture/file_contents.h"

#include "capture/open_binaries.h"
#include "replay/chain.h"
#include "replay/remedies.h"

/* A binary that is gone stays in the notes' sums while it has had one part in so many of the weight
 * since its first sample. So no sum is short by more than that part of the whole. */
#define NOTED_PARTS 1000

static void keep_binary(struct file_contents *contents, struct binary *binary, bool at_once)
{
	if (pair_map_get(&contents->is_hit, KEY(binary), 0).number)
		return;
	pair_map_set(&contents->is_hit, KEY(binary), 0, 1);
	vector_add(&contents->hit, binary);
	open_binaries_store(contents->capture->held, binary, at_once);
}

static const struct mapping *mark_hit(struct file_contents *contents, const struct scene *scene,
				      u8 cpumode, u64 address)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	struct binary *binary = mapping				   ? mapping->binary :
				cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
								     NULL;

	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (binary)
		keep_binary(contents, binary, contents->capture->header.pipe);
	return mapping;
}

void file_contents_see_chain(struct file_contents *contents, const struct sample *sample,
			     const struct scene *scene)
{
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX, true);
	u64 start = 0, size = 0;

	for (u64 address; chain_next(&walk, &address);) {
		if (address - start < size || address == CHAIN_CUT || address_is_made_up(address))
			continue;

		const struct mapping *mapping = mark_hit(contents, scene, walk.cpumode, address);
		start = mapping ? mapping->start : 0;
		size = mapping ? mapping->end - start : 0;
	}
}

/* `mapping` is that of the sample's own address, or NULL. */
static void weigh(struct file_contents *contents, const struct sample *sample,
		  const struct scene *scene, const struct mapping *mapping)
{
	while (contents->events.count <= sample->event->index)
		vector_add(&contents->events, (struct event_contents){ 0 });

	struct event_contents *own = vector_at(&contents->events, sample->event->index);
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

void file_contents_see(struct file_contents *contents, const struct sample *sample,
		       const struct scene *scene)
{
	weigh(contents, sample, scene, mark_hit(contents, scene, sample->cpumode, sample->ip));
	file_contents_see_chain(contents, sample, scene);
	for (u64 i = 0;
	     sample_has(sample, PERF_SAMPLE_BRANCH_STACK) && i < sample->extra.branch_count; i++)
		mark_hit(contents, scene, scene_cpumode_of(scene, sample->extra.branches[i].from),
			 sample->extra.branches[i].from);
	/* A stored stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(
		    &contents->capture->header.events.items[sample->event->index]->attr) &&
	    !pair_map_get(&contents->whole_spaces, KEY(scene->user), 0).number) {
		pair_map_set(&contents->whole_spaces, KEY(scene->user), 0, 1);
		for (const struct mapping *each = space_next(scene->user, 0); each;
		     each = space_next(scene->user, each->end))
			if (each->executable)
				mark_hit(contents, scene, PERF_RECORD_MISC_USER, each->start);
	}
}

void file_contents_count(struct file_contents *contents, const struct record *record)
{
	const struct header *header = &contents->capture->header;
	u64 time = record->type == PERF_RECORD_SAMPLE ? record_time(header, record) : 0;

	record_counts_add_one(&contents->counts, header, record);
	/* They would pile up. */
	contents->counts.calls.list.count = 0;
	contents->first_time = contents->first_time ?: time;
	contents->last_time = MAX(contents->last_time, time);
}

/* A trace may go through any of them. */
static void keep_all_if_wanted(struct file_contents *contents)
{
	if (contents->capture->options->all_build_ids || contents->capture->sampler.tracing)
		vector_foreach(each, &pipeline_catalog(contents->capture->pipeline)->binaries)
			keep_binary(contents, *each, false);
}

static void keep_blamed(struct event_contents *own, const struct blame_list *list,
			struct survivors *survivors)
{
	vector_foreach(blame, &list->entries) {
		u64 binary = KEY(blame->binary);

		if (!pair_map_get(&own->first_blamed, binary, 0).number)
			pair_map_set(&own->first_blamed, binary, 0, own->period_at_sweep + 1);

		u64 since =
			own->whole.period + 1 - pair_map_get(&own->first_blamed, binary, 0).number;
		if (!survivors_have(survivors, blame->binary) &&
		    blame->share.period >= since / NOTED_PARTS)
			pair_map_set(survivors->kept, binary, 0, KEPT_CLOSED);
	}
}

static void drop_blamed(struct blame_list *list, const struct pair_map *kept)
{
	SCOPED(blame_list_free) struct blame_list old = *list;

	*list = (struct blame_list){ 0 };
	vector_foreach(blame, &old.entries)
		if (pair_map_get(kept, KEY(blame->binary), 0).number)
			blame_add(list, *blame);
}

static void drop_unkept(struct event_contents *own, const struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map first_blamed = own->first_blamed;
	size_t count = own->by_binary.entries.count;

	own->first_blamed = (struct pair_map){ 0 };
	pair_map_foreach(slot, &first_blamed)
		if (pair_map_get(kept, slot->first, 0).number)
			pair_map_set(&own->first_blamed, slot->first, 0, slot->value.number);
	own->period_at_sweep = own->whole.period;
	drop_blamed(&own->cuts.no_rule, kept);
	drop_blamed(&own->by_binary, kept);
	if (own->by_binary.entries.count == count)
		return;

	SCOPED(pair_map_free) struct pair_map places = own->places;
	AUTO_FREE struct share *shares = own->by_address.items;

	own->places = (struct pair_map){ 0 };
	memset(&own->by_address, 0, sizeof(own->by_address));
	pair_map_foreach(slot, &places) {
		if (!pair_map_get(kept, slot->first, 0).number)
			continue;
		vector_add(&own->by_address, shares[slot->value.number - 1]);
		pair_map_set(&own->places, slot->first, slot->second, own->by_address.count);
	}
}

void file_contents_keep(struct file_contents *contents, struct survivors *survivors)
{
	size_t count = 0;

	keep_all_if_wanted(contents);
	pair_map_free(&contents->whole_spaces);
	pair_map_free(&contents->is_hit);
	vector_foreach(binary, &contents->hit) {
		if (survivors_have(survivors, *binary)) {
			contents->hit.items[count++] = *binary;
			pair_map_set(&contents->is_hit, KEY(*binary), 0, 1);
		} else {
			listed_binaries_add(&contents->listed, *binary);
		}
	}
	contents->hit.count = count;
	vector_foreach(own, &contents->events) {
		keep_blamed(own, &own->by_binary, survivors);
		keep_blamed(own, &own->cuts.no_rule, survivors);
	}
	vector_foreach(own, &contents->events)
		drop_unkept(own, survivors->kept);
}

/* A binary that was copied at the start of a long file may have had to make room since. */
static void complete_cache(const struct file_contents *contents)
{
	struct open_binaries *held = contents->capture->held;

	if (open_binaries_have_evicted(held)) {
		vector_foreach(binary, &contents->hit)
			if ((*binary)->kind == BINARY_KERNEL)
				open_binaries_store_kernel(held);
			else
				open_binaries_store(held, *binary, false);
	}
	open_binaries_store_jit_files(held);
}

void file_contents_describe(struct file_contents *contents)
{
	AUTO_OUTPUT struct output section = { 0 };

	if (!contents->capture->options->no_time_span) {
		output_u64(&section, contents->first_time);
		output_u64(&section, contents->last_time);
		feature_commit(&contents->capture->header, FEATURE_SAMPLE_TIME, &section);
	}
	keep_all_if_wanted(contents);
	complete_cache(contents);
	if (contents->capture->options->no_build_ids)
		return;
	vector_foreach(binary, &contents->hit)
		listed_binaries_add(&contents->listed, *binary);
	listed_binaries_write(&contents->listed, &section);
	feature_commit(&contents->capture->header, FEATURE_BUILD_ID, &section);
}

/* Jitdump files, and debug files from a server, give their names only to a report. */
static bool may_get_names_later(const struct capture *capture, const struct binary *binary)
{
	return binary->kind == BINARY_JIT ?
		       open_binaries_has_jit_dumps(capture->held) :
		       binary->trouble == TROUBLE_STRIPPED && capture->options->debuginfod;
}

static void note_names(const struct file_contents *contents, const struct event_contents *own,
		       const struct note_basis *basis)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };

	pair_map_foreach(slot, &own->places) {
		struct binary *binary = (struct binary *)(uintptr_t)slot->first;
		const struct blame *all = blame_find(&own->by_binary, binary);

		/* Only the binaries that could reach a note are worth reading. */
		if (share_percent(all->share, basis) >= 1 &&
		    !binary_symbol_at(binary, slot->second) &&
		    !may_get_names_later(contents->capture, binary))
			blame_add(&nameless,
				  (struct blame){ binary, NULL,
						  own->by_address.items[slot->value.number - 1],
						  all->runtime });
	}
	note_missing_names(&nameless, basis);
}

void file_contents_note_faults(struct file_contents *contents)
{
	const struct capture *capture = contents->capture;
	size_t with_samples = 0;

	vector_foreach(own, &contents->events)
		with_samples += !!own->whole.samples;
	bool lacks_samples =
		!with_samples && !capture->sampler.tracing && !capture->options->no_samples;

	if (lacks_samples && capture->options->if_no_samples)
		notice(capture->host->notices, "Note: %s", capture->options->if_no_samples);
	else if (lacks_samples && capture->target.children_left_out)
		notice(capture->host->notices, "Note: no samples were taken. The work may be in "
					       "the children of that process: "
					       "record with --descendants.");
	else if (lacks_samples)
		notice(capture->host->notices,
		       "Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.%s",
		       capture_counts_waits(capture->options) ?
			       "" :
			       " If it mostly waits, record with --wall.");
	vector_foreach(own, &contents->events) {
		struct note_basis basis = {
			capture->header.events.items[own - contents->events.items], own->whole,
			with_samples > 1, capture->host->notices
		};

		/* The other events have the same stacks. */
		if (capture->allocations && basis.event->index)
			break;

		AUTO_FREE char *without_bpf = capture_explain_no_bpf(capture, basis.event);

		note_cut_stacks(&own->cuts, &basis, without_bpf);
		if (!capture->options->summary_follows)
			note_names(contents, own, &basis);
	}
}

void file_contents_clear(struct file_contents *contents)
{
	vector_foreach(own, &contents->events) {
		blame_list_free(&own->by_binary);
		pair_map_free(&own->places);
		vector_free(&own->by_address);
		cut_stacks_free(&own->cuts);
		pair_map_free(&own->first_blamed);
	}
	vector_free(&contents->events);
	vector_free(&contents->hit);
	listed_binaries_free(&contents->listed);
	pair_map_free(&contents->is_hit);
	pair_map_free(&contents->whole_spaces);
	record_counts_free(&contents->counts);
	*contents = (struct file_contents){ contents->capture };
}
