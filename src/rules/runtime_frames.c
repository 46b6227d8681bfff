#include "rules/runtime_frames.h"

#include "base/text.h"
#include "rules/go_frames.h"
#include "rules/known_code.h"

#define ENTRY_CODE_SIZE 96

struct runtime_frames {
	struct binary *binary;
	const struct image *image;
	struct go_table go;
};

struct runtime_frames *runtime_frames_new(struct binary *binary, const struct image *image)
{
	return copy_bytes(&(struct runtime_frames){ binary, image, go_table_of(image) },
			  sizeof(struct runtime_frames));
}

void runtime_frames_free(struct runtime_frames *frames)
{
	free(frames);
}

bool runtime_frames_overrule(struct runtime_frames *frames, const struct arch *arch, u64 address,
			     bool is_return_address, struct draft *draft)
{
	return go_frames_draft(frames->image, &frames->go, arch, address, is_return_address,
			       &frames->binary->arena, draft) ||
	       known_code_draft(frames->image, arch, address, is_return_address, draft);
}

/* The dynamic loader starts with code that has no rules. */
static bool is_entry_code(const struct runtime_frames *frames, u64 address)
{
	u64 entry = frames->image->header.e_entry, offset;
	const struct symbol *function = image_offset_of(frames->image, address, &offset) ?
						binary_symbol_at(frames->binary, offset) :
						NULL;

	return (text_starts(frames->binary->name, "ld-") && address - entry < ENTRY_CODE_SIZE) ||
	       (function && function->start == entry && text_equal(function->raw_name, "_start"));
}

bool runtime_frames_fill_gap(struct runtime_frames *frames, UNUSED const struct arch *arch,
			     u64 address, UNUSED bool is_return_address, struct draft *draft)
{
	if (!is_entry_code(frames, address))
		return false;
	draft->rule.kind = RULE_OUTERMOST;
	return true;
}
