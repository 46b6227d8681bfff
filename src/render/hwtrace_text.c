#include "render/hwtrace_text.h"

#include "base/clock.h"

#define PACKET_TEXT_WIDTH 34

void moves_print_letters(struct output *out, u32 moves)
{
	for (size_t i = 0; i < strlen(MOVE_LETTERS); i++)
		output_repeat(out, MOVE_LETTERS[i], moves >> i & 1);
}

static const char *name_of(u32 moves)
{
	static const struct {
		u32 moves;
		const char *name;
	} names[] = {
		{ MOVE_CALL, "call" },
		{ MOVE_RETURN, "return" },
		{ MOVE_CONDITIONAL, "jcc" },
		{ 0, "jmp" },
		{ MOVE_CALL | MOVE_INTERRUPT, "int" },
		{ MOVE_RETURN | MOVE_INTERRUPT, "iret" },
		{ MOVE_CALL | MOVE_SYSTEM, "syscall" },
		{ MOVE_RETURN | MOVE_SYSTEM, "sysret" },
		{ MOVE_CALL | MOVE_ASYNCHRONOUS | MOVE_INTERRUPT, "hw int" },
		{ MOVE_ABORT, "tx abrt" },
		{ MOVE_TRACE_BEGIN, "tr strt" },
		{ MOVE_TRACE_END, "tr end" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (moves == (names[i].moves | MOVE_BRANCH))
			return names[i].name;
	return NULL;
}

void moves_print(struct output *out, u32 moves)
{
	AUTO_OUTPUT struct output text = { 0 };
	u32 kind = moves & ~(u32)MOVE_IN_TRANSACTION;

	if (name_of(kind))
		output_text(&text, name_of(kind));
	else if (name_of(kind & ~(u32)MOVE_TRACE_END))
		output_printf(&text, "tr end  %s", name_of(kind & ~(u32)MOVE_TRACE_END));
	else
		moves_print_letters(&text, kind);
	if (moves & MOVE_IN_TRANSACTION)
		output_printf(&text, "%*s", MOVES_WIDTH - (int)text.length, "(x)");
	output_padded(out, output_string(&text), -MOVES_WIDTH);
}

void packet_event_print(struct output *out, const struct sample *sample)
{
	AUTO_OUTPUT struct output text = { 0 };
	struct cursor raw = sample->extra.raw;
	u32 flags = cursor_u32(&raw);
	u64 kind = sample->event->attr.config, data = cursor_u64(&raw);

	if (kind == PACKET_SYNC) {
		output_printf(&text, " psb offs: %#llx", data);
	} else if (kind == PACKET_RATIO) {
		output_printf(&text, " cbr: %2u freq: %4u MHz ", flags & 0xff,
			      ((u32)data + 500) / 1000);
		if (flags >> 16 & 0xff)
			output_printf(&text, "(%3u%%) ",
				      (5 + 1000 * (flags & 0xff) / (flags >> 16 & 0xff)) / 10);
	} else if (kind == PACKET_PTWRITE) {
		output_printf(&text, " IP: %u payload: %#llx ", flags & 1, data);
	} else if (kind == PACKET_MWAIT) {
		output_printf(&text, " hints: %#llx extensions: %#llx ", data & 0xff,
			      data >> 32 & 3);
	} else if (kind == PACKET_POWER_ENTRY) {
		output_printf(&text, " hw: %llu cstate: %llu sub-cstate: %llu ", data >> 7 & 1,
			      data >> 12 & 0xf, data >> 8 & 0xf);
	} else if (kind == PACKET_STOP) {
		output_printf(&text, " IP: %u ", flags & 1);
	} else if (kind == PACKET_POWER_EXIT) {
		output_printf(&text, " deepest cstate: %llu last cstate: %llu wake reason: %#llx ",
			      data & 0xf, data >> 4 & 0xf, data >> 8 & 0xf);
	}
	output_padded(out, output_string(&text), -PACKET_TEXT_WIDTH);
}

struct trace_error trace_error_of(const struct record *record)
{
	struct trace_error error = { 0 };
	struct trace_error_record *fields = &error.fields;

	memcpy(fields, record, MIN(record->size, sizeof(*fields)));
	memcpy(error.message,
	       (const u8 *)fields + (fields->format ? offsetof(struct trace_error_record, message) :
						      offsetof(struct trace_error_record, time)),
	       TRACE_MESSAGE_SIZE);
	fields->time = fields->format ? fields->time : 0;
	return error;
}

void trace_error_print(struct output *out, const struct record *record)
{
	struct trace_error error = trace_error_of(record);
	const struct trace_error_record *it = &error.fields;

	output_printf(out, " instruction trace error type %u", it->type);
	if (it->time) {
		output_text(out, " time ");
		output_time(out, it->time, 0, true);
	} else {
		output_text(out, " time 0");
	}
	output_printf(out, " cpu %d pid %d tid %d ip %#llx code %u: ", it->cpu, it->pid, it->tid,
		      it->ip, it->code);
	output_printable(out, error.message);
	output_char(out, '\n');
}

void trace_facts_dump(struct output *out, const struct record *record)
{
	static const char *const labels[PT_FACT_COUNT] = {
		"PMU Type",
		"Time Shift",
		"Time Multiplier",
		"Time Zero",
		"Cap Time Zero",
		"TSC bit",
		"NoRETComp bit",
		"Have sched_switch",
		"Snapshot mode",
		"Per-cpu maps",
		"MTC bit",
		"MTC freq bits",
		"TSC:CTC numerator",
		"TSC:CTC denominator",
		"CYC bit",
		"Max non-turbo ratio",
		"Filter string len.",
	};
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);
	u32 type = cursor_u32(&body);

	output_printf(out, "PERF_RECORD_AUXTRACE_INFO type: %u\n", type);
	cursor_u32(&body);
	for (size_t i = 0; type == TRACE_INTEL_PT && i < PT_FACT_COUNT && body.left; i++)
		output_printf(out, strstr(labels[i], " bit") ? "  %-20s%#llx\n" : "  %-20s%llu\n",
			      labels[i], cursor_u64(&body));
	for (size_t i = 0;
	     (type == TRACE_CORESIGHT || type == TRACE_ARM_SPE) && body.left >= sizeof(u64); i++)
		output_printf(out, "  Word %-15zu%#llx\n", i, cursor_u64(&body));
}

void packet_bytes_print(struct output *out, size_t offset, const u8 *bytes, size_t size)
{
	output_printf(out, ".  %08zx: ", offset);
	for (size_t i = 0; i < size; i++) {
		output_char(out, ' ');
		output_hex(out, bytes[i], 2, '0');
	}
	output_repeat(out, ' ', 3 * (PACKET_BYTES_SHOWN - (s64)size) + 1);
}
