#include "store/batch.h"

#include "base/text.h"

#define AS_ID(hash) ((hash) >> 1)
/* Generated code lies elsewhere in each process. Here it gets a place in user space. */
#define GENERATED_ADDRESSES (BIT(46) - 1)

struct profile_options batch_profile_options(const struct filter *filter)
{
	return (struct profile_options){ .needs = NEED_THREADS | NEED_STACKS | NEED_A_STACK_EACH |
						  NEED_LINES,
					 .max_stack = UINT32_MAX,
					 .inlining = INLINE_ALWAYS,
					 .merges_cores = true,
					 .filter = filter };
}

static void add_cell(struct output *out, const char *text)
{
	AUTO_FREE char *valid = text_as_utf8(text ?: "");

	output_char(out, '\t');
	output_printable(out, valid);
}

/* Each line of `cells` becomes a row, after the id and the day. */
static u64 define(struct batch *batch, enum table_number table, struct output *cells)
{
	const char *line = output_string(cells);
	u64 id = AS_ID(hash_bytes(line, cells->length, table));

	if (pair_map_get(&batch->defined, id, table).number)
		return id;
	pair_map_set(&batch->defined, id, table, true);
	for (size_t length; *line; line += length) {
		length = strcspn(line, "\n") + 1;
		output_printf(&batch->rows, "%s\t%llu\t%llu\t", store_tables[table].name, id,
			      batch->time / SECONDS_PER_DAY);
		output_bytes(&batch->rows, line, length);
	}
	return id;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct label *)left)->name, ((const struct label *)right)->name);
}

/* A label of the batch replaces one of the same name. */
static u64 define_series(struct batch *batch, const struct event *event, label_vector *labels)
{
	AUTO_OUTPUT struct output cells = { 0 };

	vector_add(labels, (struct label){ LABEL_EVENT, event->name });
	vector_add(labels, (struct label){ LABEL_MEASURE, event_unit_name(event) });
	vector_foreach(own, labels)
		vector_foreach(common, batch->labels)
			own->value = text_equal(own->name, common->name) ? NULL : own->value;
	vector_foreach(common, batch->labels)
		vector_add(labels, *common);
	vector_sort(labels, compare_labels);
	vector_foreach(label, labels) {
		if (!label->value || !*label->value)
			continue;
		output_printf(&cells, "%llu\t%s", batch->source, label->name);
		add_cell(&cells, label->value);
		output_char(&cells, '\n');
	}
	return define(batch, TABLE_LABELS, &cells);
}

/* Without what differs from process to process, or from boot to boot. */
static void add_place(struct output *cells, const struct frame *frame)
{
	const struct location *at = frame->location;

	if (!at) {
		output_text(cells, "\t\t\t" SPACE_OTHER "\t0");
		return;
	}

	const struct dso *dso = at->dso;
	u64 address = at->address - frame->after_call;
	const char *space = dso->kind == BINARY_KERNEL ? SPACE_KERNEL :
			    dso->kind > BINARY_KERNEL  ? SPACE_MODULE :
							 SPACE_FILE;
	bool is_generated = binary_kind_is_generated(dso->kind);

	if (is_generated || dso->kind == BINARY_MEMORY) {
		address = hash_bytes(frame->name ?: "", strlen(frame->name ?: ""), 0);
		address = frame->name ? address & GENERATED_ADDRESSES : 0;
	}
	if (is_generated || dso->kind == BINARY_MEMORY || dso->kind == BINARY_SOURCE)
		space = SPACE_OTHER;
	add_cell(cells, is_generated ? "perf-0.map" : dso->path);
	add_cell(cells, text_equal(space, SPACE_OTHER) ? "" : build_id_text(&dso->id).text);
	address -= dso->kind == BINARY_KERNEL ? dso->start : 0;
	output_printf(cells, "\t%s\t%llu", space, address & INT64_MAX);
}

/* A function without a symbol is named as in a pprof file of ours. */
static void add_function(struct output *cells, const struct frame *frame)
{
	const struct symbol *symbol = frame->location ? frame->location->symbol : NULL;
	bool by_start = frame->name && frame_is_nameless(frame);
	AUTO_FREE char *start =
		by_start ? format_text("%s [%s]", frame->name, frame->location->dso->name) : NULL;

	add_cell(cells, frame->cut ? CUT_FRAME_NAME : start ?: frame->name);
	add_cell(cells, symbol && !frame->inlined && !by_start ? symbol->raw_name : "");
	add_cell(cells, frame->source ? frame->source->file : "");
	output_printf(cells, "\t%u\n", frame->source ? frame->source->line : 0);
}

struct adder {
	struct batch *batch;
	const struct profile *profile;
	u64 *locations; /* by the innermost frame at an address */
	struct output cells;
};

static u64 define_location(struct adder *adder, const u32 *frames, u32 count)
{
	const struct frame *all = adder->profile->frames.items;
	AUTO_OUTPUT struct output cells = { 0 };

	for (u32 depth = 0; depth < count; depth++) {
		output_decimal(&cells, depth, 0, ' ');
		add_place(&cells, &all[frames[count - 1]]);
		add_function(&cells, &all[frames[depth]]);
	}
	return define(adder->batch, TABLE_LOCATIONS, &cells);
}

static u64 define_cut(struct batch *batch)
{
	const struct frame cut = { .cut = true };
	AUTO_OUTPUT struct output cells = { 0 };

	output_char(&cells, '0');
	add_place(&cells, &cut);
	add_function(&cells, &cut);
	return define(batch, TABLE_LOCATIONS, &cells);
}

static u64 define_stack(struct adder *adder, const struct tally *tally)
{
	u32 depth;
	const u32 *stack = tally_stack(tally, &depth);

	adder->cells.length = 0;
	for (u32 first = 0, end; first < depth; first = end) {
		u64 *id = &adder->locations[stack[first]];

		for (end = first + 1;
		     end < depth && adder->profile->frames.items[stack[end - 1]].inlined;)
			end++;
		*id = *id ?: define_location(adder, stack + first, end - first);
		if (!first)
			output_decimal(&adder->cells, *id, 0, ' ');
		output_char(&adder->cells, first ? ' ' : '\t');
		output_decimal(&adder->cells, *id, 0, ' ');
	}
	/* A sample that was taken without its stack has callers that are not known. */
	if (!attr_has_stacks(&tally_event(adder->profile, tally)->attr))
		output_printf(&adder->cells, " %llu", define_cut(adder->batch));
	output_char(&adder->cells, '\n');
	return define(adder->batch, TABLE_STACKS, &adder->cells);
}

static u64 series_of(struct batch *batch, const struct profile *profile, const struct tally *tally,
		     struct labeller labeller)
{
	SCOPED(free_scoped) label_vector labels = { 0 };
	const struct context *thread = tally->context;
	const struct event *event = tally_event(profile, tally);

	vector_add(&labels, (struct label){ LABEL_PROCESS, thread->process_comm });
	vector_add(&labels, (struct label){ LABEL_THREAD, thread->comm });
	if (event_is_wall(event))
		vector_add(&labels,
			   (struct label){ LABEL_STATE, state_names[thread->detail.state] });
	if (labeller.add)
		labeller.add(labeller.context, thread, &labels);
	return define_series(batch, event, &labels);
}

void batch_add(struct batch *batch, const struct profile *profile, struct labeller labeller)
{
	AUTO_FREE u64 *locations = NEW_ARRAY(u64, profile->frames.count);
	SCOPED(pair_map_free) struct pair_map all_series = { 0 };
	struct adder adder = { batch, profile, locations };

	vector_foreach(tally, &profile->tallies) {
		u64 series = pair_map_get(&all_series, KEY(tally->context), 0).number ?:
				     series_of(batch, profile, tally, labeller);
		u64 stack = define_stack(&adder, tally);

		pair_map_set(&all_series, KEY(tally->context), 0, series);
		if (!pair_map_get(&batch->sum_numbers, series, stack).number) {
			vector_add(&batch->sums, (struct batch_sum){ series, stack });
			pair_map_set(&batch->sum_numbers, series, stack, batch->sums.count);
		}

		struct batch_sum *sum = vector_at(
			&batch->sums, pair_map_get(&batch->sum_numbers, series, stack).number - 1);
		sum->hits += tally->samples;
		sum->weight += tally->period;
		batch->samples += tally->samples;
	}
	output_free(&adder.cells);
}

char *batch_finish(struct batch *batch, const struct header *events, struct batch_totals totals)
{
	vector_foreach(event, &events->events) {
		SCOPED(free_scoped) label_vector labels = { 0 };

		define_series(batch, *event, &labels);
	}
	output_printf(&batch->rows, "intervals\t%llu\t%llu\t0\t%llu\t%llu\t%llu\t%llu\t%llu\n",
		      batch->time, batch->source, totals.milliseconds, batch->samples, totals.lost,
		      totals.dropped, totals.unsampled);
	vector_foreach(sum, &batch->sums)
		output_printf(&batch->rows, "samples\t%llu\t%llu\t0\t%llu\t%llu\t%llu\n",
			      batch->time, sum->series, sum->stack, sum->hits, sum->weight);

	char *text = format_text(BATCH_HEADING "%s", output_string(&batch->rows));
	batch_free(batch);
	return text;
}

void batch_free(struct batch *batch)
{
	output_free(&batch->rows);
	pair_map_free(&batch->defined);
	pair_map_free(&batch->sum_numbers);
	vector_free(&batch->sums);
	*batch = (struct batch){ batch->source, batch->time, batch->labels };
}
