/* What V8's module knows of a process, and how it finds a frame's code. */
#pragma once

#include "runtimes/v8_code.h"

struct v8_process {
	struct runtime_process *process;
	const struct v8_layout *layout;
	struct v8_codes codes;
	u32 generation; /* of the facts, when the codes were last cleared */
	size_t last_found; /* in a reading, whose frames are mostly asked for in order */
};

/* False if the address is not in built-in code. V8 may have mapped that a second time. */
bool v8_builtin_at(const struct v8_process *v8, const struct mapping *mapping, u64 address,
		   struct v8_place *place);
/* Both give NULL unless the probe has listed such code. */
const struct v8_code *v8_compiled_at(struct v8_process *v8, const struct runtime_sample *sample,
				     u64 address, u64 frame_pointer);
const struct v8_code *v8_frame_code(struct v8_process *v8, const struct runtime_sample *sample,
				    enum v8_tier tier, u64 frame_pointer);

/* The module's `step`. */
enum guidance v8_step_frame(void *state, const struct runtime_sample *sample,
			    struct guided_step *step);
