#include "render/script.h"

#include "render/record_text.h"
#include "render/script_line.h"

#define RECENT_THREADS 64

struct script {
	struct output *out;
	struct recording *recording;
	const struct script_options *options;
	struct line_printer *printer;
	struct pair_map last_counts;
	bool silent[PERF_TYPE_MAX + 1]; /* -F gave this type of event no fields */
	struct {
		s32 pid, tid;
		u32 next_epoch;
		bool passes;
		struct scene scene;
	} recent[RECENT_THREADS];
};

static bool passes_code_filter(const struct filter *filter, const struct scene *scene,
			       const struct sample *sample)
{
	const struct site *site = scene_resolve(scene, sample->cpumode, sample->ip);

	return filter_passes_code(filter, site, site && site->symbol ? site->symbol->name : NULL,
				  sample->ip);
}

static void print_sample(void *context, const struct sample *sample)
{
	struct script *script = context;
	const struct machine *machine = script->recording->machine;
	const struct filter *filter = script->options->filter;
	__auto_type thread = &script->recent[(u32)sample->tid % RECENT_THREADS];

	if (thread->tid != sample->tid || thread->pid != sample->pid ||
	    thread->next_epoch != machine_epoch(machine) + 1) {
		thread->pid = sample->pid;
		thread->tid = sample->tid;
		thread->next_epoch = machine_epoch(machine) + 1;
		thread->scene = machine_scene(machine, sample->pid, sample->tid, EPOCH_NOW);
		scene_name_by_number(&thread->scene, sample->tid,
				     &script->recording->catalog->pool);
		thread->passes =
			filter_passes_thread(filter, sample->pid, sample->tid, thread->scene.comm);
	}
	if (!thread->passes || !filter_passes_moment(filter, sample) ||
	    script->silent[MIN(sample->event->attr.type, PERF_TYPE_MAX)] ||
	    (filter_looks_at_code(filter) && !passes_code_filter(filter, &thread->scene, sample)))
		return;
	line_print(script->printer, script->out, sample, &thread->scene, ~0ULL);
	output_char(script->out, '\n');
}

/* A record about a thread is shown under that thread's name, whichever thread wrote it. */
static struct scene scene_of_record(const struct script *script, struct sample *id)
{
	const struct record *record = id->record;
	const struct thread_record *thread = (const void *)record;
	const struct task_record *task = (const void *)record;
	s32 pid = id->pid, tid = id->tid;

	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		pid = task->pid;
		tid = task->tid;
	} else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
		   record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_NAMESPACES) {
		pid = thread->pid;
		tid = thread->tid;
	}
	if (!id->event->attr.sample_id_all) {
		id->pid = pid;
		id->tid = tid;
		id->cpu = 0;
	}
	struct scene scene = machine_scene(script->recording->machine, pid, tid, EPOCH_NOW);
	scene_name_by_number(&scene, tid, &script->recording->catalog->pool);
	return scene;
}

static void print_other(struct script *script, const struct record *record)
{
	const struct filter *filter = script->options->filter;

	struct sample id;

	sample_id_parse(script->recording->header, record, &id);
	if (!id.event || !filter_passes_cpu(filter, id.cpu))
		return;
	struct scene scene = scene_of_record(script, &id);
	if (record_is_switch(record) && !filter_passes_thread(filter, id.pid, id.tid, scene.comm))
		return;
	line_print(script->printer, script->out, &id, &scene, LINE_START_FIELDS);
	record_print(script->out, record, &scene);
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct script *script = context;
	const struct recording *recording = script->recording;
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		const char *fault = sample_parse(recording->header, record, &sample);

		if (fault)
			return reader_damaged(recording->reader, offset, fault);
		sample_expand(recording->header, &sample, &script->last_counts, print_sample,
			      script);
	} else if (record->type == RECORD_FINISHED_ROUND) {
		if (script->options->show_rounds)
			record_print(script->out, record, NULL);
		/* A live recording is shown as it happens. */
		if (!reader_is_seekable(recording->reader))
			output_flush(script->out);
	} else if (record->type < RECORD_FIRST_TOOL_TYPE &&
		   script->options->shown_records & BIT(record->type)) {
		print_other(script, record);
	}
	return script->out->failure ? output_finish(script->out) : NULL;
}

/* The rest of each line is still worth having. */
static void read_tracepoints(struct recording *recording, const struct script_options *options)
{
	u64 fields = 0;

	vector_foreach(event, &recording->header->events)
		fields |= fields_for_event(options, *event);

	struct error *error =
		fields & BIT(FIELD_TRACE) ? recording_read_tracepoints(recording) : NULL;
	if (error)
		notice("Warning: the fields of tracepoints are left out: %s", error->message);
	error_free(error);
}

struct error *script_print(struct output *out, struct recording *recording,
			   const struct script_options *options)
{
	struct script script = { .out = out, .recording = recording, .options = options };

	TRY(fields_check(options, recording->header));
	read_tracepoints(recording, options);
	for (u32 type = 0; type <= PERF_TYPE_MAX; type++)
		script.silent[type] =
			options->fields.types[type].replaced && !options->fields.types[type].added;
	if (reader_is_seekable(recording->reader))
		output_write_behind(out);
	script.printer = line_printer_new(options, recording);
	/* The markers of rounds mean something only among records in their stored order. */
	struct error *error = recording_play(recording, !options->show_rounds, visit, &script);
	line_printer_free(script.printer);
	pair_map_free(&script.last_counts);
	return error;
}
