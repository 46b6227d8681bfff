#include "render/script.h"

#include "base/file.h"
#include "render/hwtrace_text.h"
#include "render/record_text.h"
#include "render/script_line.h"

#include <fcntl.h>

struct script {
	struct output *out;
	struct recording *recording;
	const struct filter *filter;
	const struct script_options *options;
	struct line_printer *printer;
	VECTOR(struct output) by_event;
	bool silent[PERF_TYPE_MAX + 1]; /* -F gave this type of event no fields */
};

/* A name may have slashes, as in cpu/cycles/. */
static struct error *open_event_file(struct script *script, const struct event *event)
{
	AUTO_FREE char *path =
		format_text("%s.%s.dump", script->recording->header->path, event->name);

	for (char *slash = path + strlen(script->recording->header->path);
	     (slash = strchr(slash, '/'));)
		*slash = '_';
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	vector_add(&script->by_event,
		   output_to(fd, intern_text(&script->recording->catalog->pool, path)));
	return fd < 0 ? error_system("cannot create %s", path) : NULL;
}

static struct error *print_sample(void *context, const struct sample *sample,
				  const struct scene *scene)
{
	struct script *script = context;
	struct output *out = sample->event->index < script->by_event.count ?
				     &script->by_event.items[sample->event->index] :
				     script->out;

	if (script->silent[MIN(sample->event->attr.type, PERF_TYPE_MAX)])
		return NULL;
	line_print(script->printer, out, sample, scene, ~0ULL);
	output_char(out, '\n');
	return out->failure ? output_finish(out) : NULL;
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
	const struct filter *filter = script->filter;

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

static struct error *visit(void *context, const struct record *record, UNUSED u64 offset)
{
	struct script *script = context;

	if (record->type == RECORD_FINISHED_ROUND) {
		if (script->options->show_rounds)
			record_print(script->out, record, NULL);
		/* A live recording is shown as it happens. */
		if (!reader_is_seekable(script->recording->reader))
			output_flush(script->out);
	} else if (record->type == RECORD_AUXTRACE_ERROR) {
		trace_error_print(script->out, record);
	} else if (record->type < RECORD_FIRST_TOOL_TYPE &&
		   script->options->shown_records & BIT(record->type)) {
		print_other(script, record);
	}
	return script->out->failure ? output_finish(script->out) : NULL;
}

struct error *script_print(struct output *out, struct stream *stream,
			   const struct script_options *options)
{
	struct recording *recording = stream->recording;
	struct script script = { out, recording, stream->options.filter, options };
	struct error *error = NULL;

	TRY(fields_check(options, recording->header));
	for (u32 type = 0; type <= PERF_TYPE_MAX; type++)
		script.silent[type] =
			options->fields.types[type].replaced && !options->fields.types[type].added;
	vector_foreach(event, &recording->header->events)
		if (options->by_event && !error)
			error = open_event_file(&script, *event);
	if (reader_is_seekable(recording->reader))
		output_write_behind(out);
	script.printer = line_printer_new(options, stream);
	error = error ?: stream_play(stream, (struct sink){ print_sample, visit, &script });
	line_printer_free(script.printer);
	vector_foreach(file, &script.by_event) {
		error = error_first(error, output_finish(file));
		close_scoped(&file->fd);
		if (!error)
			notice(recording_notices(recording), "[ sear script: Wrote %s ]",
			       file->name);
	}
	vector_free(&script.by_event);
	return error;
}
