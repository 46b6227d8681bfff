#include "render/script_json.h"

#include "render/hwtrace_text.h"
#include "render/quote.h"

struct json_printer {
	struct output *out;
	struct stream *stream;
	bool with_lines;
	struct pair_map quoted; /* from the names that last to their JSON */
	struct arena texts;
	frame_vector frames;
};

static void print_name(struct json_printer *printer, const char *key, const char *name)
{
	const char *quoted = name ? pair_map_get(&printer->quoted, KEY(name), 0).constant : "null";

	if (!quoted) {
		AUTO_OUTPUT struct output text = { 0 };

		output_json_string(&text, name);
		quoted = arena_text(&printer->texts, output_string(&text));
		pair_map_set_pointer(&printer->quoted, KEY(name), 0, quoted);
	}
	output_text(printer->out, key);
	output_text(printer->out, quoted);
}

static void print_number(struct output *out, const char *key, s64 value)
{
	output_text(out, key);
	output_repeat(out, '-', value < 0);
	output_decimal(out, value < 0 ? -(u64)value : (u64)value, 0, ' ');
}

/* As text, since many languages lose the low bits of so large a number. */
static void print_address(struct output *out, const char *key, u64 address)
{
	output_text(out, key);
	output_text(out, "\"0x");
	output_hex(out, address, 0, ' ');
	output_char(out, '"');
}

static void print_frame(struct json_printer *printer, const struct named_frame *frame)
{
	struct output *out = printer->out;

	print_address(out, "\"ip\":", frame->address);
	print_name(printer, ",\"symbol\":", frame->function);
	if (frame->site && frame->site->symbol)
		print_number(out, ",\"symoff\":", (s64)frame->site->offset);
	print_name(printer, ",\"dso\":", frame->site ? frame->site->binary->label : NULL);
	if (frame->inlined)
		output_text(out, ",\"inlined\":true");
	if (printer->with_lines && frame->source && frame->source->file) {
		print_name(printer, ",\"file\":", frame->source->file);
		print_number(out, ",\"line\":", frame->source->line);
	}
}

static void print_field(struct output *out, const struct tracepoint_field *field, struct cursor raw)
{
	struct cursor bytes = tracepoint_field_bytes(field, raw);

	if (field->is_text) {
		AUTO_FREE char *text =
			copy_text_part(bytes.left ? (const char *)bytes.at : "", bytes.left);

		output_json_string(out, text);
	} else if (field->is_array) {
		output_char(out, '[');
		for (size_t i = 0; i < bytes.left / field->item_size; i++)
			output_printf(out, field->is_signed ? "%s%lld" : "%s%llu", i ? "," : "",
				      tracepoint_field_item(field, bytes, i));
		output_char(out, ']');
	} else {
		output_printf(out, field->is_signed ? "%lld" : "%llu",
			      tracepoint_field_number(field, raw));
	}
}

static void print_fields(struct json_printer *printer, const struct sample *sample)
{
	const struct tracepoint *tracepoint =
		tracepoint_of(printer->stream->recording->tracepoints, sample->event);

	if (!tracepoint)
		return;
	output_text(printer->out, ",\"fields\":{");
	vector_foreach(field, &tracepoint->fields) {
		print_name(printer, field == tracepoint->fields.items ? "" : ",", field->name);
		output_char(printer->out, ':');
		print_field(printer->out, field, sample->extra.raw);
	}
	output_char(printer->out, '}');
}

static void print_branches(struct output *out, const struct sample_extras *extra)
{
	output_text(out, ",\"brstack\":[");
	for (u64 i = 0; i < extra->branch_count; i++) {
		print_address(out, i ? ",{\"from\":" : "{\"from\":", extra->branches[i].from);
		print_address(out, ",\"to\":", extra->branches[i].to);
		output_printf(out, ",\"mispred\":%s,\"cycles\":%u}",
			      extra->branches[i].flags & BRANCH_MISPREDICTED ? "true" : "false",
			      BRANCH_CYCLES(extra->branches[i].flags));
	}
	output_char(out, ']');
}

static void print_extras(struct json_printer *printer, const struct sample *sample)
{
	struct output *out = printer->out;

	if (sample_has(sample, PERF_SAMPLE_ADDR))
		print_address(out, ",\"addr\":", sample->address);
	if (sample_has(sample, PERF_SAMPLE_PHYS_ADDR))
		print_address(out, ",\"phys_addr\":", sample->extra.physical_address);
	if (sample_has(sample, PERF_SAMPLE_DATA_SRC))
		print_address(out, ",\"data_src\":", sample->extra.data_source);
	if (sample_has(sample, PERF_SAMPLE_WEIGHT_TYPE))
		output_printf(out, ",\"weight\":%llu", sample->extra.weight);
	if (sample_has(sample, PERF_SAMPLE_BRANCH_STACK))
		print_branches(out, &sample->extra);
	if (event_is_wall(sample->event))
		print_name(printer, ",\"state\":", state_names[record_state(sample->record)]);
	if (sample_moves(sample)) {
		output_text(out, ",\"flags\":\"");
		moves_print_letters(out, sample_moves(sample));
		output_char(out, '"');
	}
	print_fields(printer, sample);
}

static struct error *print_sample(void *context, const struct sample *sample,
				  const struct scene *scene)
{
	struct json_printer *printer = context;
	struct named_frame own = symbolize_one(scene, sample->cpumode, sample->ip,
					       printer->with_lines ? WANT_LINES : 0);
	struct output *out = printer->out;

	print_name(printer, "{\"event\":", sample->event->name);
	print_name(printer, ",\"comm\":", scene->comm);
	print_number(out, ",\"pid\":", sample->pid);
	print_number(out, ",\"tid\":", sample->tid);
	if (sample_has(sample, PERF_SAMPLE_CPU))
		print_number(out, ",\"cpu\":", sample->cpu);
	if (sample_has(sample, PERF_SAMPLE_TIME))
		print_number(out, ",\"time\":", (s64)sample->time);
	print_number(out, ",\"period\":", (s64)sample->period);
	output_char(out, ',');
	print_frame(printer, &own);
	print_extras(printer, sample);
	if (attr_has_stacks(&sample->event->attr)) {
		stream_stack(printer->stream, sample, scene, printer->with_lines, &printer->frames);
		output_text(out, ",\"callchain\":[");
		vector_foreach(frame, &printer->frames) {
			output_text(out, frame == printer->frames.items ? "{" : ",{");
			print_frame(printer, frame);
			output_char(out, '}');
		}
		output_char(out, ']');
	}
	output_text(out, "}\n");
	return out->failure ? output_finish(out) : NULL;
}

static struct error *pass_record(void *context, const struct record *record, UNUSED u64 offset)
{
	const struct json_printer *printer = context;

	if (record->type == RECORD_FINISHED_ROUND &&
	    !reader_is_seekable(printer->stream->recording->reader))
		output_flush(printer->out);
	return NULL;
}

struct error *script_print_json(struct output *out, struct stream *stream, bool with_lines)
{
	struct json_printer printer = { out, stream, with_lines };

	struct error *error =
		stream_play(stream, (struct sink){ print_sample, pass_record, &printer });
	pair_map_free(&printer.quoted);
	arena_free(&printer.texts);
	vector_free(&printer.frames);
	return error;
}
