#include "render/script_code.h"

#include "render/script_fields.h"

#define INDENT 4
#define WIDTH_STEP 32
#define WIDTH_SLACK 52

void code_fields_print(struct output *out, struct fetcher *fetcher, const struct sample *sample,
		       const struct scene *scene, u64 fields)
{
	const struct fetched *code = fetch(fetcher, scene, sample->cpumode, sample->ip);

	if (fields & BIT(FIELD_INSNLEN))
		output_printf(out, " ilen: %u", code->size);
	if (fields & BIT(FIELD_INSN) && code->size) {
		output_text(out, " insn:");
		for (u8 i = 0; i < code->size; i++)
			output_printf(out, " %02x", code->bytes[i]);
	}
	if (fields & BIT(FIELD_DISASM) && code->size) {
		output_text(out, "\t\t");
		fetched_print(fetcher, out, scene, sample->cpumode, sample->ip);
	}
}

void call_indent_print(struct output *out, const struct sample *sample, const struct scene *scene,
		       size_t *width)
{
	AUTO_OUTPUT struct output text = { 0 };
	u32 moves = sample_moves(sample);
	u64 address = moves & (MOVE_CALL | MOVE_TRACE_BEGIN) ? sample->address :
		      moves & (MOVE_RETURN | MOVE_TRACE_END) ? sample->ip :
							       0;
	const char *name = symbolize_one(scene, cpumode_of_address(address), address, 0).function;

	if (address)
		output_repeat(&text, ' ', INDENT * (s64)sample->extra.call_depth);
	if (address && name)
		output_text(&text, name);
	else if (address)
		output_hex(&text, address, 16, ' ');
	if (text.length > *width || (text.length && text.length + WIDTH_SLACK < *width))
		*width = ROUND_UP(text.length + INDENT, WIDTH_STEP);
	output_padded(out, output_string(&text), -(int)*width);
}
