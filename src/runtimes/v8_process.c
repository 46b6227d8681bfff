#include "runtimes/v8_process.h"

bool v8_builtin_at(const struct v8_process *v8, const struct mapping *mapping, u64 address,
		   struct v8_place *place)
{
	/* A jitdump file may have laid its own names over the file's mapping. */
	return v8_builtins_find(v8->layout->builtins,
				mapping->binary == v8->process->binary ?
					mapping_offset(mapping, address) +
						v8->layout->builtins_shift :
					address - v8->process->bias,
				place);
}

static struct v8_frame listed(const struct runtime_sample *sample, size_t index)
{
	struct v8_frame frame;

	memcpy(&frame, sample->reading.at + sizeof(struct v8_reading) + index * sizeof(frame),
	       sizeof(frame));
	return frame;
}

/* The code of the next frame with this pointer, counting `passed` on; NULL after the last. */
static const struct v8_code *next_in_frame(struct v8_process *v8,
					   const struct runtime_sample *sample, u64 frame_pointer,
					   size_t *passed)
{
	size_t count =
		(MAX(sample->reading.left, sizeof(struct v8_reading)) - sizeof(struct v8_reading)) /
		sizeof(struct v8_frame);

	while (*passed < count) {
		struct v8_frame frame = listed(sample, v8->last_found %= count);
		const struct v8_code *code = frame.frame_pointer == frame_pointer ?
						     v8_code_of(&v8->codes, frame.code) :
						     NULL;

		++*passed;
		v8->last_found++;
		if (code)
			return code;
	}
	return NULL;
}

const struct v8_code *v8_frame_code(struct v8_process *v8, const struct runtime_sample *sample,
				    enum v8_tier tier, u64 frame_pointer)
{
	const struct v8_code *code;
	size_t passed = 0;

	while ((code = next_in_frame(v8, sample, frame_pointer, &passed)) && code->tier != tier)
		;
	return code;
}

static const struct v8_code *find_compiled(struct v8_process *v8,
					   const struct runtime_sample *sample, u64 address,
					   u64 frame_pointer)
{
	const struct v8_code *code;
	size_t passed = 0;

	while ((code = next_in_frame(v8, sample, frame_pointer, &passed)) &&
	       address - code->start >= code->size)
		;
	return code;
}

const struct v8_code *v8_compiled_at(struct v8_process *v8, const struct runtime_sample *sample,
				     u64 address, u64 frame_pointer)
{
	return find_compiled(v8, sample, address, frame_pointer) ?:
		       find_compiled(v8, sample, address, 0);
}
