#include "scripting/runner.h"

#include "render/hwtrace_text.h"
#include "scripting/sample_dictionary.h"

/* What host.py may ask about the sample at hand. */
enum question { ASK_INSTRUCTION, ASK_SOURCE, ASK_RAW };
/* What it wants of an event's samples. */
enum { WANTS_NOTHING, WANTS_FIELDS, WANTS_DICTIONARY };

#define GO_ON (-1)

extern const char python_host[], python_core[], python_util[], python_event_class[],
	python_context[];

struct runner {
	struct python python;
	struct object *host;
	struct dictionary_maker maker;
	char *itrace;
	int_vector wants; /* by event */
	const struct sample *sample;
	const struct scene *scene;
	bool has_ended;
	int status;
};

static struct object *describe_source(struct runner *runner)
{
	const struct python *python = &runner->python;
	/* Few scripts ask, so lines are not read until one does. */
	const struct source_frame *source = symbolize_one(runner->scene, runner->sample->cpumode,
							  runner->sample->ip, WANT_LINES)
						    .source;

	if (!source || !source->file)
		return BUILD(python, "");
	return BUILD(python, "(NNI)", python->PyUnicode_DecodeFSDefault(source->directory ?: ""),
		     python->PyUnicode_DecodeFSDefault(source->file), source->line);
}

/* The interpreter is one to a process, and its callbacks need this to find its functions. */
static struct runner *running;

static struct object *answer(UNUSED struct object *self, struct object *question)
{
	struct runner *runner = running;
	const struct python *python = &runner->python;
	const struct sample *sample = runner->sample;
	long asked = python->PyLong_AsLong(question);

	if (!sample)
		return BUILD(python, "");
	if (asked == ASK_SOURCE)
		return describe_source(runner);
	if (asked == ASK_RAW && sample_has(sample, PERF_SAMPLE_RAW))
		return python->PyBytes_FromStringAndSize(sample->extra.raw.at,
							 (ssize_t)sample->extra.raw.left);
	const struct fetched *code =
		fetch(&runner->maker.stream->fetcher, runner->scene, sample->cpumode, sample->ip);
	return asked == ASK_INSTRUCTION && code->size ?
		       python->PyBytes_FromStringAndSize(code->bytes, code->size) :
		       BUILD(python, "");
}

static long number_from(const struct python *python, struct object *result)
{
	long number = python->PyLong_AsLong(python_sure(python, result));

	python->Py_DecRef(result);
	return number;
}

/* The host's functions give GO_ON, or the status with which the script has ended. */
static struct error *check(struct runner *runner, struct object *result)
{
	long status = number_from(&runner->python, result);

	if (status == GO_ON)
		return NULL;
	runner->has_ended = true;
	runner->status = (int)status;
	return error_new("the script has ended");
}

#define CALL(runner, ...) \
	check(runner, (runner)->python.PyObject_CallMethod((runner)->host, __VA_ARGS__))

struct error *runner_start(const char *const *words, struct runner **result)
{
	static const struct method asking = { "ask", answer, METHOD_TAKES_ONE };
	struct runner *runner = running = *result = NEW(struct runner);
	const struct python *python = runner->maker.python = &runner->python;

	TRY(python_start(&runner->python));
	runner->host = python_module(python, "sear_host", python_host);
	struct object *arguments = BUILD(python, "[]");
	for (; *words; words++)
		python_append(python, arguments, python->PyUnicode_DecodeFSDefault(*words));
	TRY(CALL(runner, "start", "NN{s:s,s:s,s:s,s:s}", arguments,
		 python->PyCFunction_NewEx(&asking, NULL, NULL), "Core", python_core, "Util",
		 python_util, "EventClass", python_event_class, "perf_trace_context",
		 python_context));
	struct object *itrace = python_sure(
		python, python->PyObject_CallMethod(runner->host, "wanted_itrace", NULL));
	runner->itrace = copy_text(python->PyBytes_AsString(itrace));
	python->Py_DecRef(itrace);
	return NULL;
}

const char *runner_itrace(const struct runner *runner)
{
	return *runner->itrace ? runner->itrace : NULL;
}

struct naming {
	const struct python *python;
	struct object *list;
};

static void add_value_name(void *context, const struct value_name *it)
{
	const struct naming *naming = context;
	const struct python *python = naming->python;

	python_append(python, naming->list,
		      BUILD(python, "(NNKN)", python_text(python, it->field),
			    it->separator ? python_text(python, it->separator) : BUILD(python, ""),
			    it->value, python_text(python, it->name)));
}

static int describe_event(struct runner *runner, const struct event *event)
{
	const struct python *python = &runner->python;
	const struct tracepoint *tracepoint =
		tracepoint_of(runner->maker.stream->recording->tracepoints, event);
	struct object *fields = BUILD(python, "[]");
	struct naming naming = { python, BUILD(python, "[]") };
	AUTO_FREE char *name =
		tracepoint ? format_text("%s__%s", tracepoint->system, tracepoint->name) : NULL;

	if (tracepoint) {
		vector_foreach(field, &tracepoint->fields)
			python_append(python, fields, python_text(python, field->name));
		tracepoint_value_names(tracepoint, add_value_name, &naming);
	}
	return (int)number_from(python, python->PyObject_CallMethod(runner->host, "describe",
								    "INNN", event->index,
								    python_text(python, name ?: ""),
								    fields, naming.list));
}

static struct error *give_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct runner *runner = context;
	const struct python *python = &runner->python;
	const struct recording *recording = runner->maker.stream->recording;
	const struct tracepoint *tracepoint = tracepoint_of(recording->tracepoints, sample->event);

	while (runner->wants.count <= sample->event->index) {
		int wanted = describe_event(
			runner, *vector_at(&recording->header->events, runner->wants.count));

		vector_add(&runner->wants, wanted);
	}
	int wants = *vector_at(&runner->wants, sample->event->index);
	if (wants == WANTS_NOTHING)
		return NULL;
	struct object *chain = sample_call_chain(&runner->maker, sample, scene);
	struct object *dictionary =
		wants == WANTS_DICTIONARY ?
			sample_dictionary(&runner->maker, sample, scene, chain) :
			BUILD(python, "");
	runner->sample = sample;
	runner->scene = scene;
	struct error *error =
		tracepoint ?
			CALL(runner, "tracepoint", "IiKiNONN", sample->event->index, sample->cpu,
			     sample->time, sample->tid, python_text(python, scene->comm), chain,
			     sample_fields(python, tracepoint, sample->extra.raw), dictionary) :
			CALL(runner, "call", "sN", "process_event", dictionary);
	runner->sample = NULL;
	python->Py_DecRef(chain);
	return error;
}

static struct error *give_switch(struct runner *runner, const struct sample *id)
{
	const struct thread_record *other = (const void *)id->record;
	bool wide = id->record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	enum thread_state state = record_state(id->record);

	if (!filter_passes_cpu(runner->maker.stream->options.filter, id->cpu))
		return NULL;
	return CALL(runner, "call", "sKiiiiiiNNii", "context_switch", id->time, id->cpu, id->pid,
		    id->tid, wide ? other->pid : -1, wide ? other->tid : -1, -1,
		    runner->python.PyBool_FromLong(state != STATE_RUNNING),
		    runner->python.PyBool_FromLong(state == STATE_WAITING), 0, -1);
}

static struct error *give_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct runner *runner = context;
	struct sample id;

	sample_id_parse(runner->maker.stream->recording->header, record, &id);
	if (record_is_switch(record))
		return give_switch(runner, &id);
	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
		return CALL(runner, "call", "sKKKiii",
			    record->type == PERF_RECORD_THROTTLE ? "throttle" : "unthrottle",
			    record_word(record, 0), record_word(record, 1), record_word(record, 2),
			    id.cpu, id.pid, id.tid);
	if (record->type != RECORD_AUXTRACE_ERROR)
		return NULL;
	struct trace_error error = trace_error_of(record);
	const struct trace_error_record *it = &error.fields;
	return CALL(runner, "call", "sIIiiiKKNiii", "auxtrace_error", it->type, it->code, it->cpu,
		    it->pid, it->tid, it->ip, it->time, python_text(&runner->python, error.message),
		    record_cpumode(record), 0, 0);
}

struct error *runner_play(struct runner *runner, struct stream *stream)
{
	runner->maker.stream = stream;
	return stream_play(stream, (struct sink){ give_sample, give_record, runner });
}

struct error *runner_count(struct runner *runner, const char *event, int tid,
			   const struct reading *reading, u64 time)
{
	return CALL(runner, "count", "NiiKKKK", python_text(&runner->python, event), reading->cpu,
		    tid, time, reading->value, reading->enabled, reading->running);
}

struct error *runner_interval(struct runner *runner, u64 time)
{
	return CALL(runner, "call", "sK", "stat__interval", time);
}

struct error *runner_finish(struct runner *runner, struct error *error, int *exit_code)
{
	if (!error)
		error = CALL(runner, "call", "s", "trace_end");
	if (runner->has_ended) {
		error_free(error);
		error = NULL;
		*exit_code = runner->status;
	}
	if (runner->host && runner->python.Py_FinalizeEx())
		*exit_code = *exit_code ?: 1;
	vector_free(&runner->maker.frames);
	vector_free(&runner->wants);
	free(runner->itrace);
	free(runner);
	running = NULL;
	return error;
}
