#include "render/script_line.h"

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/data_source.h"
#include "render/branch_text.h"
#include "render/hwtrace_text.h"
#include "render/record_text.h"
#include "render/script_code.h"
#include "replay/chain.h"
#include "unwind/unwinder.h"

#define COMM_WIDTH 16
#define HEX_WIDTH 16
/* Cached text is copied in pieces of this size, so it is padded to a whole number of them. */
#define PIECE 32
#define FIRST_PIECES (2ULL * PIECE)
/* Kinds of cached text. */
#define AFTER_CALL BIT(63)
#define INSTRUCTION BIT(62)
#define RECENT_STARTS 64

struct event_format {
	const struct event *event;
	u64 fields,
		printed; /* the second has the one field that prints all those of the instruction */
	unsigned wanted; /* of the symbolizer */
	bool stacks, unwound;
	bool starts_repeat;
	struct output name;
	u64 period;
	size_t period_length;
	char period_text[PIECE];
	struct pair_map frames; /* (address space, address) to its text */
};

struct cached_text {
	u64 length;
	char bytes[];
};

/* The start of a thread's last line. The next differs only in the fraction of a second, as a rule.
 */
struct line_start {
	const char *comm;
	const struct event *event;
	u64 second;
	s32 pid, tid, cpu;
	size_t length;
	char text[2 * PIECE];
};

struct line_printer {
	struct line_start starts[RECENT_STARTS];
	const struct script_options *options;
	struct recording *recording;
	struct stream *stream;
	VECTOR(struct event_format) formats;
	struct arena texts;
	struct output scratch;
	frame_vector frames;
	size_t data_source_width, indent_width;
	u64 time_origin;
};

struct line {
	struct line_printer *printer;
	struct output *out;
	const struct sample *sample;
	const struct scene *scene;
	struct event_format *format;
};

static bool has(const struct line *line, enum field field)
{
	return line->format->fields & BIT(field);
}

static void print_id(struct output *out, s32 id, int width)
{
	if (id < 0)
		output_printf(out, "%*d", width, id);
	else
		output_decimal(out, (u32)id, width, ' ');
}

static void print_comm(const struct line *line)
{
	if (line->printer->options->narrow)
		output_printf(line->out, "%8.8s", line->scene->comm);
	else
		output_padded(line->out, line->scene->comm, line->format->stacks ? 0 : COMM_WIDTH);
	output_char(line->out, ' ');
}

static void print_pid(const struct line *line)
{
	print_id(line->out, line->sample->pid, 5);
	output_char(line->out, has(line, FIELD_TID) ? '/' : ' ');
}

static void print_tid(const struct line *line)
{
	if (has(line, FIELD_PID))
		output_printf(line->out, "%-5d", line->sample->tid);
	else
		print_id(line->out, line->sample->tid, 5);
	output_char(line->out, ' ');
}

static void print_cpu(const struct line *line)
{
	if (line->printer->options->narrow) {
		output_printf(line->out, "%3d ", line->sample->cpu);
		return;
	}
	output_char(line->out, '[');
	if (line->sample->cpu < 0)
		output_printf(line->out, "%03d", line->sample->cpu);
	else
		output_decimal(line->out, (u32)line->sample->cpu, 3, '0');
	output_text(line->out, "] ");
}

static void print_misc(const struct line *line)
{
	static const char *const levels[] = { "", "K", "U", "H", "G", "g", "", "" };
	const struct record *record = line->sample->record;
	const char *flag = "";

	/* One bit has another meaning in each type of record. */
	if (record->misc & PERF_RECORD_MISC_MMAP_DATA) {
		if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
			flag = "M";
		else if (record->type == PERF_RECORD_COMM)
			flag = "E";
		else if (record_is_switch(record) || record->type == PERF_RECORD_SAMPLE)
			flag = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
	}
	output_text(line->out, levels[line->sample->cpumode]);
	output_padded(line->out, flag, (int)strlen(levels[line->sample->cpumode]) - 6);
}

static void print_time_of_day(const struct line *line)
{
	u64 date;

	header_date_of(line->printer->recording->header, line->sample->time, &date);
	output_date(line->out, date, line->printer->options->nanoseconds);
	output_char(line->out, ' ');
}

static void print_time(const struct line *line)
{
	struct line_printer *printer = line->printer;
	const struct script_options *options = printer->options;
	u64 time = line->sample->time;

	if (options->relative_time || options->delta_time) {
		u64 origin = printer->time_origin ?: time;

		printer->time_origin = options->delta_time ? time : origin;
		time -= origin;
	}
	output_time(line->out, time, 5, options->nanoseconds);
	output_text(line->out, ": ");
}

static void print_period(const struct line *line)
{
	struct event_format *format = line->format;
	struct output *out = line->out;
	char *room = output_room(out, 2ULL * PIECE);

	if (format->period_length && format->period == line->sample->period) {
		memcpy(room, format->period_text, PIECE);
		out->length += format->period_length;
		return;
	}
	output_decimal(out, format->period = line->sample->period, 10, ' ');
	output_char(out, ' ');
	format->period_length = (size_t)(out->data + out->length - room);
	memcpy(format->period_text, room, format->period_length);
}

static void print_event(const struct line *line)
{
	output_bytes(line->out, line->format->name.data, line->format->name.length);
}

static void print_trace(const struct line *line)
{
	const struct tracepoint *tracepoint =
		tracepoint_of(line->printer->recording->tracepoints, line->sample->event);

	if (tracepoint)
		tracepoint_print(line->out, tracepoint, line->sample->extra.raw);
}

/* `name` is that of an inlined function or of a mark, and stands in for the symbol's. */
static void print_symbol(const struct line *line, struct output *out, const struct site *site,
			 const char *name)
{
	if (!has(line, FIELD_SYM))
		return;
	output_char(out, ' ');
	output_text(out, name ?: site && site->symbol ? site->symbol->name : "[unknown]");
	if (site && site->symbol && has(line, FIELD_SYMOFF)) {
		output_text(out, "+0x");
		output_hex(out, site->offset, 0, ' ');
	}
}

static void print_binary(const struct line *line, struct output *out, const struct site *site)
{
	if (!has(line, FIELD_DSO))
		return;
	output_text(out, " (");
	if (site && line->printer->options->kernel_paths)
		output_printable(out, site->binary->path);
	else
		output_text(out, site ? site->binary->label : "[unknown]");
	output_char(out, ')');
}

static void print_address(const struct line *line)
{
	u64 address = line->sample->address;

	output_hex(line->out, address, HEX_WIDTH, ' ');
	if (!attr_names_address(&line->sample->event->attr))
		return;
	const struct site *site = scene_resolve(line->scene, cpumode_of_address(address), address);
	print_symbol(line, line->out, site, NULL);
	print_binary(line, line->out, site);
}

static void print_target(const struct line *line)
{
	output_text(line->out, " => ");
	print_address(line);
}

static void print_moves(const struct line *line)
{
	output_text(line->out, "  ");
	moves_print(line->out, sample_moves(line->sample));
	output_char(line->out, ' ');
}

static void print_call_indent(const struct line *line)
{
	const struct sample *sample = line->sample;
	const struct site *site = scene_resolve(line->scene, sample->cpumode, sample->ip);

	if (has(line, FIELD_DSO) && !has(line, FIELD_IP) && !has(line, FIELD_TARGET))
		output_printf(line->out, "(%-*s)\t", line->printer->options->binary_width,
			      site ? site->binary->label : "[unknown]");
	call_indent_print(line->out, sample, line->scene, &line->printer->indent_width);
}

static void print_packet(const struct line *line)
{
	packet_event_print(line->out, line->sample);
}

static void print_data_source(const struct line *line)
{
	struct line_printer *printer = line->printer;
	struct output *text = &printer->scratch;

	text->length = 0;
	output_printf(text, "%16llx ", line->sample->extra.data_source);
	data_source_print(text, line->sample->extra.data_source);
	/* As wide as the widest so far. */
	printer->data_source_width = MAX(printer->data_source_width, text->length);
	output_padded(line->out, output_string(text), -(int)printer->data_source_width);
}

static void print_weight(const struct line *line)
{
	output_decimal(line->out, line->sample->extra.weight, HEX_WIDTH, ' ');
}

static void print_latency(const struct line *line)
{
	output_decimal(line->out, line->sample->extra.instruction_latency, HEX_WIDTH, ' ');
}

static void print_source(const struct line *line, struct output *out, const struct site *site,
			 const struct source_frame *source)
{
	/* Outside a stack, perf leaves the line out where a binary has none. */
	if (!has(line, FIELD_SRCLINE) || !site ||
	    (!line->format->stacks && site->binary->layout && !(source && source->file)))
		return;
	output_text(out, "\n  ");
	site_print_line(out, site, source, line->printer->options->full_paths, false);
}

/* In a stack, perf gives an address in a user's binary relative to that binary. */
static void format_frame(const struct line *line, struct output *out, u8 cpumode, u64 address,
			 bool after_call)
{
	frame_vector *frames = &line->printer->frames;
	bool stacks = line->format->stacks;

	frames->count = 0;
	symbolize(line->scene, cpumode, address, after_call, line->format->wanted, frames);
	vector_foreach(frame, frames) {
		const struct site *site = frame->site;

		output_char(out, stacks ? '\t' : ' ');
		output_hex(out,
			   stacks && site && !binary_in_kernel(site->binary) ? site->address :
									       address,
			   HEX_WIDTH, ' ');
		print_symbol(line, out, site, frame->function);
		if (!frame->inlined)
			print_binary(line, out, site);
		print_source(line, out, site, frame->source);
		output_text(out, frame->inlined ? INLINED_SUFFIX "\n" : stacks ? "\n" : "");
	}
}

static const struct cached_text *cache_frame(const struct line *line, u64 view, u8 cpumode,
					     u64 address)
{
	struct output *scratch = &line->printer->scratch;

	scratch->length = 0;
	if (view & INSTRUCTION)
		code_fields_print(scratch, &line->printer->stream->fetcher, line->sample,
				  line->scene, line->format->fields);
	else
		format_frame(line, scratch, cpumode, address, view & AFTER_CALL);

	struct cached_text *text =
		arena_allocate(&line->printer->texts,
			       sizeof(*text) + MAX(ROUND_UP(scratch->length, PIECE), FIRST_PIECES));
	text->length = scratch->length;
	memcpy(text->bytes, scratch->data, scratch->length);
	pair_map_set_pointer(&line->format->frames, view, address, text);
	return text;
}

static inline const struct cached_text *frame_text(const struct line *line, u8 cpumode, u64 address,
						   u64 kind)
{
	u64 view = KEY(scene_space(line->scene, cpumode)) | cpumode | kind;

	return pair_map_get(&line->format->frames, view, address).constant ?:
		       cache_frame(line, view, cpumode, address);
}

static inline void print_text(const struct line *line, const struct cached_text *text)
{
	char *room = output_room(line->out, text->length + FIRST_PIECES);
	size_t length = text->length;

	memcpy(room, text->bytes, FIRST_PIECES);
	for (size_t done = FIRST_PIECES; done < length; done += PIECE)
		memcpy(room + done, text->bytes + done, PIECE);
	line->out->length += length;
}

static void print_stack(const struct line *line, const struct sample *sample)
{
	struct chain_walk walk = sample_walk(sample, line->printer->options->max_stack);
	const text_vector *last_frames = line->printer->options->last_frames;
	u64 after_call = line->format->wanted ? AFTER_CALL : 0;

	output_char(line->out, '\n');
	for (u64 address; chain_next(&walk, &address);) {
		print_text(line,
			   frame_text(line, walk.cpumode, address,
				      chain_gave_return_address(&walk, line->format->unwound) ?
					      after_call :
					      0));
		if (last_frames &&
		    text_vector_has(last_frames,
				    symbolize_one(line->scene, walk.cpumode, address, 0).function ?:
					    ""))
			break;
	}
}

static void print_instruction(const struct line *line)
{
	print_text(line, frame_text(line, line->sample->cpumode, line->sample->ip, INSTRUCTION));
}

static void print_code(const struct line *line)
{
	if (!line->format->stacks) {
		print_text(line, frame_text(line, line->sample->cpumode, line->sample->ip, 0));
	} else if (attr_needs_unwinder(&line->sample->event->attr)) {
		struct sample unwound = *line->sample;

		unwind_if_needed(&line->printer->stream->unwinder, &unwound, line->scene->user);
		print_stack(line, &unwound);
	} else {
		print_stack(line, line->sample);
	}
}

static void print_registers(const struct line *line, const struct sample_registers *registers)
{
	if (registers->values)
		output_printf(line->out, " ABI:%llu ", registers->abi);
	registers_print(line->out, line->printer->recording->header, registers);
}

static void print_interrupt_registers(const struct line *line)
{
	print_registers(line, &line->sample->extra.interrupt_registers);
}

static void print_user_registers(const struct line *line)
{
	print_registers(line, &line->sample->extra.user_registers);
}

static void print_branches(const struct line *line)
{
	branches_print(line->out, line->sample, line->scene,
		       has(line, FIELD_BRSTACK)	   ? BRANCHES_BY_ADDRESS :
		       has(line, FIELD_BRSTACKSYM) ? BRANCHES_BY_SYMBOL :
						     BRANCHES_BY_OFFSET,
		       has(line, FIELD_DSO));
}

static void print_physical_address(const struct line *line)
{
	output_hex(line->out, line->sample->extra.physical_address, HEX_WIDTH, ' ');
}

static void print_page_size(struct output *out, u64 size)
{
	output_char(out, ' ');
	page_size_print(out, size);
}

static void print_data_page_size(const struct line *line)
{
	print_page_size(line->out, line->sample->extra.data_page_size);
}

static void print_code_page_size(const struct line *line)
{
	print_page_size(line->out, line->sample->extra.code_page_size);
}

/* The fields without an entry change how another is printed. */
static void (*const printers[FIELD_COUNT])(const struct line *line) = {
	[FIELD_COMM] = print_comm,
	[FIELD_PID] = print_pid,
	[FIELD_TID] = print_tid,
	[FIELD_CPU] = print_cpu,
	[FIELD_MISC] = print_misc,
	[FIELD_TOD] = print_time_of_day,
	[FIELD_TIME] = print_time,
	[FIELD_PERIOD] = print_period,
	[FIELD_EVENT] = print_event,
	[FIELD_FLAGS] = print_moves,
	[FIELD_CALLINDENT] = print_call_indent,
	[FIELD_TRACE] = print_trace,
	[FIELD_SYNTH] = print_packet,
	[FIELD_ADDR] = print_address,
	[FIELD_DATA_SRC] = print_data_source,
	[FIELD_WEIGHT] = print_weight,
	[FIELD_INS_LAT] = print_latency,
	[FIELD_IP] = print_code,
	[FIELD_TARGET] = print_target,
	[FIELD_IREGS] = print_interrupt_registers,
	[FIELD_UREGS] = print_user_registers,
	[FIELD_BRSTACK] = print_branches,
	[FIELD_BRSTACKSYM] = print_branches,
	[FIELD_BRSTACKOFF] = print_branches,
	[FIELD_INSNLEN] = print_instruction,
	[FIELD_PHYS_ADDR] = print_physical_address,
	[FIELD_DATA_PAGE_SIZE] = print_data_page_size,
	[FIELD_CODE_PAGE_SIZE] = print_code_page_size,
};

static bool is_first_of_type(const struct header *header, const struct event *event)
{
	for (u32 i = 0; i < event->index; i++)
		if (header->events.items[i]->attr.type == event->attr.type)
			return false;
	return true;
}

/* A pipe may declare and name events up to its first sample, so this waits until one is needed. */
static void prepare_format(struct line_printer *printer, struct event_format *format,
			   const struct event *event)
{
	size_t width = 0;

	vector_foreach(each, &printer->recording->header->events)
		width = MAX(width, strlen((*each)->name));
	format->event = event;
	format->fields = fields_for_event(printer->options, event);
	/* perf never checks the fields of a dummy event, and shows a CPU of -1 for its records. */
	if (attr_is_dummy(&event->attr) && is_first_of_type(printer->recording->header, event))
		format->fields |= fields_chosen(printer->options, &event->attr) & BIT(FIELD_CPU);
	format->printed =
		format->fields | (format->fields & INSTRUCTION_FIELDS ? BIT(FIELD_INSNLEN) : 0);
	format->stacks = format->fields & BIT(FIELD_IP) && attr_has_stacks(&event->attr) &&
			 !printer->options->hide_stacks;
	format->wanted =
		(format->stacks ? inlines_wanted(printer->options->inlining, &event->attr) : 0) |
		(format->fields & BIT(FIELD_SRCLINE) ? WANT_LINES : 0);
	format->unwound = chain_is_unwound(&event->attr);
	format->starts_repeat =
		(format->fields & (BIT(FIELD_TIME) | BIT(FIELD_TOD) | BIT(FIELD_MISC))) ==
			BIT(FIELD_TIME) &&
		!printer->options->relative_time && !printer->options->delta_time;
	format->name.length = 0;
	output_printf(&format->name, "%*s: ", (int)width, event->name);
}

static inline void print_fields(const struct line *line, u64 mask)
{
	for (u64 fields = line->format->printed & mask; fields; fields &= fields - 1)
		if (printers[__builtin_ctzll(fields)])
			printers[__builtin_ctzll(fields)](line);
}

static void print_start(const struct line *line)
{
	const struct sample *sample = line->sample;
	struct line_start *last =
		&line->printer->starts[((u32)sample->tid + (u32)sample->cpu * 7) % RECENT_STARTS];
	bool nanoseconds = line->printer->options->nanoseconds;
	u64 second = sample->time / NS_PER_SECOND;
	struct output *out = line->out;

	if (last->second != second || last->comm != line->scene->comm ||
	    last->event != sample->event ||
	    (last->tid ^ sample->tid) | (last->pid ^ sample->pid) | (last->cpu ^ sample->cpu)) {
		struct line aside = *line;

		aside.out = &line->printer->scratch;
		aside.out->length = 0;
		print_fields(&aside, LINE_START_FIELDS);
		output_bytes(out, aside.out->data, aside.out->length);
		if (aside.out->length > sizeof(last->text))
			return;
		*last = (struct line_start){ line->scene->comm, sample->event, second,
					     sample->pid,	sample->tid,   sample->cpu,
					     aside.out->length };
		memcpy(last->text, aside.out->data, last->length);
		return;
	}
	char *room = memcpy(output_room(out, sizeof(last->text)), last->text, sizeof(last->text));
	char *fraction_end = room + last->length - strlen(": ");
	u32 fraction = (u32)(sample->time % NS_PER_SECOND);

	if (nanoseconds)
		write_digits(fraction_end, fraction, 9);
	else
		write_digits(fraction_end, fraction / NS_PER_US, 6);
	out->length += last->length;
}

void line_print(struct line_printer *printer, struct output *out, const struct sample *sample,
		const struct scene *scene, u64 mask)
{
	while (printer->formats.count <= sample->event->index)
		vector_add(&printer->formats, (struct event_format){ 0 });

	struct line line = { printer, out, sample, scene,
			     &printer->formats.items[sample->event->index] };
	if (!line.format->event)
		prepare_format(printer, line.format, sample->event);
	if (line.format->starts_repeat && sample->record->type == PERF_RECORD_SAMPLE) {
		print_start(&line);
		mask &= ~LINE_START_FIELDS;
	}
	print_fields(&line, mask);
	/* Only a sample settles the format: the names may still change after another record. */
	if (sample->record->type != PERF_RECORD_SAMPLE && !line.format->frames.count)
		line.format->event = NULL;
}

struct line_printer *line_printer_new(const struct script_options *options, struct stream *stream)
{
	struct line_printer *printer = NEW(struct line_printer);

	printer->options = options;
	printer->recording = stream->recording;
	printer->stream = stream;
	return printer;
}

void line_printer_free(struct line_printer *printer)
{
	vector_foreach(format, &printer->formats) {
		output_free(&format->name);
		pair_map_free(&format->frames);
	}
	vector_free(&printer->formats);
	arena_free(&printer->texts);
	output_free(&printer->scratch);
	vector_free(&printer->frames);
	free(printer);
}
