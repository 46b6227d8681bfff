#include "analysis/kernel_work.h"

#include "base/text.h"
#include "profile/symbolizer.h"
#include "replay/feed.h"

const struct work_class_names work_classes[WORK_CLASSES] = {
	{ "irq", "irq", { NULL, "irq_handler_entry", "irq_handler_exit" } },
	{ "softirq", "irq", { "softirq_raise", "softirq_entry", "softirq_exit" } },
	{ "workqueue",
	  "workqueue",
	  { "workqueue_activate_work", "workqueue_execute_start", "workqueue_execute_end" } },
};

/* An interrupt's number on a CPU; or an item of work, which may move from one CPU to another. */
struct work_item {
	u64 raised; /* first since it last began, or 0 */
	struct work_run open;
	struct work_row *row; /* NULL if the open run is not wanted */
	char *stack;
};

struct work_reader {
	struct kernel_work *work;
	const struct tracepoints *formats;
	struct pair_map items, rows;
	frame_vector frames;
};

static bool classify(const struct tracepoint *format, enum work_class *class,
		     enum work_moment *moment)
{
	for (*class = 0; *class < WORK_CLASSES; ++*class)
		for (*moment = 0; *moment < WORK_MOMENTS; ++*moment)
			if (work_classes[*class].events[*moment] &&
			    tracepoint_is(format, work_classes[*class].system,
					  work_classes[*class].events[*moment]))
				return true;
	return false;
}

static void print_bare_name(struct output *out, enum work_class class,
			    const struct tracepoint *format, struct cursor raw,
			    const struct scene *scene)
{
	static const char *const soft[] = { "HI",	"TIMER",   "NET_TX", "NET_RX",	"BLOCK",
					    "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };
	u64 vector = tracepoint_number(format, "vec", raw),
	    address = tracepoint_number(format, "function", raw);
	const char *function =
		class == WORK_QUEUED ?
			symbolize_one(scene, PERF_RECORD_MISC_KERNEL, address, 0).function :
			NULL;

	if (class == WORK_SOFT_INTERRUPT)
		output_text(out, vector < ARRAY_SIZE(soft) ? soft[vector] : "?");
	else if (class == WORK_INTERRUPT && tracepoint_field(format, "name"))
		tracepoint_field_print(out, format, tracepoint_field(format, "name"), raw);
	else if (function)
		output_text(out, function);
	else
		output_printf(out, "%#llx", address);
}

/* NULL for work that is not wanted. */
static struct work_row *row_for(struct work_reader *reader, enum work_class class, u64 id,
				const struct sample *sample, const struct scene *scene)
{
	static const char *const marks[WORK_CLASSES] = { "", "(s)", "(w)" };
	AUTO_OUTPUT struct output name = { 0 };
	struct kernel_work *work = reader->work;

	print_bare_name(&name, class, tracepoint_of(reader->formats, sample->event),
			sample->extra.raw, scene);
	if ((work->name && !text_equal(work->name, output_string(&name))) ||
	    !filter_passes_cpu(work->filter, sample->cpu) ||
	    !filter_passes_time(work->filter, sample->time))
		return NULL;
	if (class != WORK_QUEUED)
		output_printf(&name, ":%llu", id);

	u64 key = hash_bytes(name.data, name.length, class);
	struct work_row *row = pair_map_get(&reader->rows, key, (u32)sample->cpu).pointer;
	if (!row) {
		row = NEW(struct work_row);
		*row = (struct work_row){ format_text("%s%s", marks[class], output_string(&name)),
					  sample->cpu };
		vector_add(&work->rows, row);
		pair_map_set_pointer(&reader->rows, key, (u32)sample->cpu, row);
	}
	return row;
}

static void add_span(struct work_figures *figures, struct span span)
{
	if (!figures->lengths.count || span_length(span) > figures->lengths.most)
		figures->longest = span;
	spread_add(&figures->lengths, span_length(span));
}

static char *describe_stack(struct work_reader *reader, const struct sample *sample,
			    const struct scene *scene)
{
	AUTO_OUTPUT struct output text = { 0 };

	symbolize_chain(sample, scene, reader->work->max_stack, 0, &reader->frames);
	vector_foreach(frame, &reader->frames)
		output_printf(&text, "%s%s", text.length ? " <- " : "",
			      frame->function ?: "[unknown]");
	return text.length ? copy_text(output_string(&text)) : NULL;
}

static void begin(struct work_reader *reader, struct work_item *item, struct work_row *row,
		  u64 time)
{
	struct span delay = { item->raised, time };

	reader->work->unpaired[WORK_BEGUN] += item->open.run.start && item->row;
	item->raised = 0;
	item->row = row;
	item->open = (struct work_run){ row, { time }, span_length(delay), item->stack };
	if (row && span_is_whole(delay))
		add_span(&row->delays, delay);
}

static void end(struct kernel_work *work, struct work_item *item, u64 time)
{
	struct work_run run = item->open;

	run.run = span_end(&item->open.run, time);
	work->unpaired[WORK_ENDED] += !run.run.start;
	if (!item->row || !span_is_whole(run.run))
		return;
	add_span(&item->row->runs, run.run);
	if (work->visit)
		work->visit(work->context, &run);
}

static struct work_item *item_for(struct work_reader *reader, u64 id, u64 owner)
{
	struct work_item *item = pair_map_get(&reader->items, id, owner).pointer;

	if (!item)
		pair_map_set_pointer(&reader->items, id, owner, item = NEW(struct work_item));
	return item;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	static const char *const id_fields[WORK_CLASSES] = { "irq", "vec", "work" };
	struct work_reader *reader = context;
	struct kernel_work *work = reader->work;
	const struct tracepoint *format = tracepoint_of(reader->formats, sample->event);
	enum work_moment moment;
	enum work_class class;

	if (!classify(format, &class, &moment) || !(work->classes & BIT(class)))
		return NULL;

	u64 id = tracepoint_number(format, id_fields[class], sample->extra.raw);
	/* An item of work may be freed and queued again while it still runs. So its runs go by
	 * thread. */
	struct work_item *raised = item_for(
		reader, id, class == WORK_QUEUED ? class : (u64)(u32)sample->cpu << 8 | class);
	struct work_item *item =
		class == WORK_QUEUED ? item_for(reader, (u32)sample->tid, WORK_CLASSES) : raised;

	if (filter_passes_time(work->filter, sample->time)) {
		work->events++;
		work->covered = (struct span){ work->covered.start ?: sample->time, sample->time };
	}
	if (moment == WORK_RAISED) {
		/* A soft interrupt that is raised twice runs once. Work that is queued again was
		 * cancelled. */
		raised->raised = class == WORK_QUEUED ? sample->time :
				 raised->raised	      ?:
							sample->time;
	} else if (moment == WORK_BEGUN) {
		free(item->stack);
		item->stack = work->max_stack ? describe_stack(reader, sample, scene) : NULL;
		item->raised = raised->raised;
		begin(reader, item, row_for(reader, class, id, sample, scene), sample->time);
		raised->raised = 0;
	} else {
		end(work, item, sample->time);
	}
	return NULL;
}

static void drop_items(struct work_reader *reader)
{
	pair_map_foreach(slot, &reader->items) {
		struct work_item *item = slot->value.pointer;

		reader->work->unpaired[WORK_RAISED] += !!item->raised;
		reader->work->unpaired[WORK_BEGUN] += item->open.run.start && item->row;
		free(item->stack);
		free(item);
	}
	pair_map_free(&reader->items);
}

/* If its end is lost, a run would seem to last until the next one's. */
static struct error *take_record(void *reader, const struct record *record, UNUSED u64 offset)
{
	if (record->type == PERF_RECORD_LOST)
		drop_items(reader);
	return NULL;
}

struct error *kernel_work_read(struct kernel_work *work, struct recording *recording)
{
	enum work_moment moment;
	enum work_class class;
	bool has_any = false;

	TRY(recording_read_tracepoints(recording));
	vector_foreach(event, &recording->header->events)
		has_any |=
			classify(tracepoint_of(recording->tracepoints, *event), &class, &moment) &&
			work->classes & BIT(class);
	if (!has_any)
		return error_new("%s has no events of such work. Record with `sear kwork record`.",
				 recording->header->path);

	struct work_reader reader = { work, recording->tracepoints };
	struct error *error =
		recording_feed(recording, true, (struct sink){ take_sample, take_record, &reader });
	drop_items(&reader);
	pair_map_free(&reader.rows);
	vector_free(&reader.frames);
	return error;
}

void kernel_work_free(struct kernel_work *work)
{
	vector_foreach(row, &work->rows) {
		free((*row)->name);
		free(*row);
	}
	vector_free(&work->rows);
}
