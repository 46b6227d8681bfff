#include "render/script_json.h"

#include "render/hwtrace_text.h"
#include "render/json.h"

#define REMEMBERED_FRAMES 8192
#define REMEMBERED_THREADS 256

struct remembered_frame {
	struct named_frame frame;
	struct output text;
};

struct remembered_thread {
	const struct event *event;
	const char *comm;
	s32 pid, tid, cpu;
	struct output text;
};

struct json_printer {
	struct json json;
	struct stream *stream;
	bool with_lines;
	struct pair_map quoted; /* from the names that last to their JSON */
	struct arena texts;
	frame_vector frames;
	/* Frames and threads come again and again. Each has one place here, by its hash. */
	struct remembered_frame *remembered;
	struct remembered_thread threads[REMEMBERED_THREADS];
	struct json part;
	struct output scratch;
};

static void print_name(struct json_printer *printer, struct json *json, const char *key,
		       const char *name)
{
	const char *quoted = name ? pair_map_get(&printer->quoted, KEY(name), 0).constant : "null";

	if (!quoted) {
		AUTO_OUTPUT struct output text = { 0 };
		AUTO_JSON struct json quoter = { &text };

		json_text(&quoter, NULL, name);
		quoted = arena_text(&printer->texts, output_string(&text));
		pair_map_set_pointer(&printer->quoted, KEY(name), 0, quoted);
	}
	json_verbatim(json, key, quoted, strlen(quoted));
}

/* As text, since many languages lose the low bits of so large a number. */
static void print_address(struct json_printer *printer, struct json *json, const char *key,
			  u64 address)
{
	printer->scratch.length = 0;
	output_text(&printer->scratch, "0x");
	output_hex(&printer->scratch, address, 0, ' ');
	json_ascii(json, key, printer->scratch.data, printer->scratch.length);
}

static void print_frame(struct json_printer *printer, struct json *json,
			const struct named_frame *frame)
{
	print_address(printer, json, "ip", frame->address);
	print_name(printer, json, "symbol", frame->function);
	if (frame->site && frame->site->symbol)
		json_signed(json, "symoff", (s64)frame->site->offset);
	print_name(printer, json, "dso", frame->site ? frame->site->binary->label : NULL);
	if (frame->inlined)
		json_bool(json, "inlined", true);
	if (printer->with_lines && frame->source && frame->source->file) {
		print_name(printer, json, "file", frame->source->file);
		json_unsigned(json, "line", frame->source->line);
	}
}

static bool frames_are_equal(const struct named_frame *a, const struct named_frame *b)
{
	return a->address == b->address && a->site == b->site && a->function == b->function &&
	       a->source == b->source && a->inlined == b->inlined;
}

/* Starts an object that is kept for later. */
static struct json *begin_part(struct json_printer *printer, struct output *text)
{
	text->length = 0;
	printer->part.out = text;
	json_begin_object(&printer->part, NULL);
	return &printer->part;
}

static const struct output *frame_object(struct json_printer *printer,
					 const struct named_frame *frame)
{
	struct remembered_frame *known =
		&printer->remembered[hash_pair(frame->address, KEY(frame->source)) %
				     REMEMBERED_FRAMES];

	if (!known->text.length || !frames_are_equal(&known->frame, frame)) {
		known->frame = *frame;
		print_frame(printer, begin_part(printer, &known->text), frame);
		json_end_object(&printer->part);
	}
	return &known->text;
}

static const struct output *thread_object(struct json_printer *printer, const struct sample *sample,
					  const char *comm)
{
	struct remembered_thread *known =
		&printer->threads[hash_pair((u32)sample->tid, (u32)sample->cpu) %
				  REMEMBERED_THREADS];

	if (!known->text.length || known->event != sample->event || known->comm != comm ||
	    known->pid != sample->pid || known->tid != sample->tid || known->cpu != sample->cpu) {
		*known = (struct remembered_thread){ sample->event, comm,	 sample->pid,
						     sample->tid,   sample->cpu, known->text };

		struct json *json = begin_part(printer, &known->text);
		print_name(printer, json, "comm", comm);
		json_signed(json, "pid", sample->pid);
		json_signed(json, "tid", sample->tid);
		if (sample_has(sample, PERF_SAMPLE_CPU))
			json_signed(json, "cpu", sample->cpu);
		json_end_object(json);
	}
	return &known->text;
}

static void print_integer(struct json *json, const char *key, const struct tracepoint_field *field,
			  s64 value)
{
	if (field->is_signed)
		json_signed(json, key, value);
	else
		json_unsigned(json, key, (u64)value);
}

static void print_field(struct json *json, const struct tracepoint_field *field, struct cursor raw)
{
	struct cursor bytes = tracepoint_field_bytes(field, raw);

	if (field->is_text) {
		AUTO_FREE char *text =
			copy_text_part(bytes.left ? (const char *)bytes.at : "", bytes.left);

		json_text(json, field->name, text);
	} else if (field->is_array) {
		json_begin_array(json, field->name);
		for (size_t i = 0; i < bytes.left / field->item_size; i++)
			print_integer(json, NULL, field, tracepoint_field_item(field, bytes, i));
		json_end_array(json);
	} else {
		print_integer(json, field->name, field, tracepoint_field_number(field, raw));
	}
}

static void print_fields(struct json_printer *printer, const struct sample *sample)
{
	const struct tracepoint *tracepoint =
		tracepoint_of(printer->stream->recording->tracepoints, sample->event);

	if (!tracepoint)
		return;
	json_begin_object(&printer->json, "fields");
	vector_foreach(field, &tracepoint->fields)
		print_field(&printer->json, field, sample->extra.raw);
	json_end_object(&printer->json);
}

static void print_branches(struct json_printer *printer, const struct sample_extras *extra)
{
	struct json *json = &printer->json;

	json_begin_array(json, "brstack");
	for (u64 i = 0; i < extra->branch_count; i++) {
		json_begin_object(json, NULL);
		print_address(printer, json, "from", extra->branches[i].from);
		print_address(printer, json, "to", extra->branches[i].to);
		json_bool(json, "mispred", extra->branches[i].flags & BRANCH_MISPREDICTED);
		json_unsigned(json, "cycles", BRANCH_CYCLES(extra->branches[i].flags));
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_extras(struct json_printer *printer, const struct sample *sample)
{
	struct json *json = &printer->json;

	if (sample_has(sample, PERF_SAMPLE_ADDR))
		print_address(printer, json, "addr", sample->address);
	if (sample_has(sample, PERF_SAMPLE_PHYS_ADDR))
		print_address(printer, json, "phys_addr", sample->extra.physical_address);
	if (sample_has(sample, PERF_SAMPLE_DATA_SRC))
		print_address(printer, json, "data_src", sample->extra.data_source);
	if (sample_has(sample, PERF_SAMPLE_WEIGHT_TYPE))
		json_unsigned(json, "weight", sample->extra.weight);
	if (sample_has(sample, PERF_SAMPLE_BRANCH_STACK))
		print_branches(printer, &sample->extra);
	if (event_is_wall(sample->event))
		print_name(printer, json, "state", state_names[record_state(sample->record)]);
	if (sample_moves(sample)) {
		printer->scratch.length = 0;
		moves_print_letters(&printer->scratch, sample_moves(sample));
		json_text(json, "flags", output_string(&printer->scratch));
	}
	print_fields(printer, sample);
}

static struct error *print_sample(void *context, const struct sample *sample,
				  const struct scene *scene)
{
	struct json_printer *printer = context;
	struct named_frame own = symbolize_one(scene, sample->cpumode, sample->ip,
					       printer->with_lines ? WANT_LINES : 0);
	struct json *json = &printer->json;

	json_begin_object(json, NULL);
	print_name(printer, json, "event", sample->event->name);
	json_add_members(json, thread_object(printer, sample, scene->comm));
	if (sample_has(sample, PERF_SAMPLE_TIME))
		json_signed(json, "time", (s64)sample->time);
	json_signed(json, "period", (s64)sample->period);
	json_add_members(json, frame_object(printer, &own));
	print_extras(printer, sample);
	if (attr_has_stacks(&sample->event->attr)) {
		stream_stack(printer->stream, sample, scene, printer->with_lines, &printer->frames);
		json_begin_array(json, "callchain");
		vector_foreach(frame, &printer->frames) {
			const struct output *object = frame_object(printer, frame);

			json_verbatim(json, NULL, object->data, object->length);
		}
		json_end_array(json);
	}
	json_end_object(json);
	output_char(json->out, '\n');
	return json->out->failure ? output_finish(json->out) : NULL;
}

static struct error *pass_record(void *context, const struct record *record, UNUSED u64 offset)
{
	const struct json_printer *printer = context;

	if (record->type == RECORD_FINISHED_ROUND &&
	    !reader_is_seekable(printer->stream->recording->reader))
		output_flush(printer->json.out);
	return NULL;
}

struct error *script_print_json(struct output *out, struct stream *stream, bool with_lines)
{
	struct json_printer printer = { { out },
					stream,
					with_lines,
					.remembered = NEW_ARRAY(struct remembered_frame,
								REMEMBERED_FRAMES) };

	struct error *error =
		stream_play(stream, (struct sink){ print_sample, pass_record, &printer });
	for (size_t i = 0; i < REMEMBERED_FRAMES; i++)
		output_free(&printer.remembered[i].text);
	for (size_t i = 0; i < REMEMBERED_THREADS; i++)
		output_free(&printer.threads[i].text);
	free(printer.remembered);
	json_free(&printer.json);
	json_free(&printer.part);
	output_free(&printer.scratch);
	pair_map_free(&printer.quoted);
	arena_free(&printer.texts);
	vector_free(&printer.frames);
	return error;
}
