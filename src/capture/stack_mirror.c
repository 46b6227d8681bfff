#include "capture/stack_mirror.h"

#define REMEMBERED_ZONES 256
/* A stack may get so many times as deep as it has been, and still be copied whole. */
#define REACH_MARGIN 4
/* Less is copied only after so many samples: the first may well be from the way down. */
#define TELLING_SAMPLES 100

struct zone_reach {
	struct stack_zone zone;
	u64 reach; /* 0 until the program has been told */
	u64 deepest, samples;
};

struct stack_mirror {
	const struct bpf_stacks *bpf;
	VECTOR(u8 *) circles; /* for each sender, once it has sent something */
	struct mirror_record last; /* of the layout, until it is used */
	struct layout_message layout;
	VECTOR(struct stack_region) regions;
	struct stack_memory view;
	struct zone_reach told[REMEMBERED_ZONES];
};

void mirror_record_add(struct output *out, struct mirror_record head, const void *message,
		       size_t size)
{
	head.header = (struct record){ RECORD_CONDENSED, 0, (u16)(sizeof(head) + size) };
	output_bytes(out, &head, sizeof(head));
	output_bytes(out, message, size);
}

void mirror_send(struct output *out, struct mirror_record head, struct stack_region stack)
{
	u64 skipped = stack.start % MIRROR_PAGE, pages = (skipped + stack.size) / MIRROR_PAGE;
	struct layout_message layout = { { MESSAGE_MARK, MESSAGE_LAYOUT },
					 { { stack.start, pages } },
					 .pages_done = (u32)pages };
	struct part_message parts[PAGE_PARTS];

	for (u64 place = 0; place < pages * PAGE_PARTS; place++) {
		struct part_message *part = &parts[place % PAGE_PARTS];

		part->head = (struct message){ MESSAGE_MARK, MESSAGE_PART, (u16)place };
		memcpy(part->words, stack.bytes - skipped + place * MIRROR_PART, MIRROR_PART);
		if (part == &parts[PAGE_PARTS - 1])
			mirror_record_add(out, head, parts, sizeof(parts));
	}
	mirror_record_add(out, head, &layout, sizeof(layout));
}

struct stack_mirror *stack_mirror_new(const struct bpf_stacks *bpf)
{
	struct stack_mirror *mirror = NEW(struct stack_mirror);

	mirror->bpf = bpf;
	return mirror;
}

void stack_mirror_free(struct stack_mirror *mirror)
{
	if (!mirror)
		return;
	vector_free_all(&mirror->circles, free);
	vector_free(&mirror->regions);
	free(mirror);
}

static u8 *circle_of(struct stack_mirror *mirror, u32 sender)
{
	while (mirror->circles.count <= sender)
		vector_add(&mirror->circles, NULL);

	u8 **circle = vector_at(&mirror->circles, sender);
	if (!*circle)
		*circle = NEW_ARRAY(u8, MOST_STACK);
	return *circle;
}

void stack_mirror_apply(struct stack_mirror *mirror, const struct mirror_record *record)
{
	const struct message *message = (const void *)(record + 1);
	const u8 *end = (const u8 *)record + record->header.size;
	const struct part_message *part = (const void *)message;

	if (message->kind == MESSAGE_LAYOUT) {
		mirror->last = *record;
		mirror->layout = *(const struct layout_message *)message;
		part = (const void *)((const struct layout_message *)message + 1);
	} else if (message->kind != MESSAGE_PART) {
		return;
	}
	for (u8 *circle = circle_of(mirror, record->mirror); (const u8 *)(part + 1) <= end; part++)
		memcpy(circle + (size_t)part->head.place * MIRROR_PART, part->words, MIRROR_PART);
}

/* Pages that follow each other, in the process and in the circle, make one region. */
static void add_run(struct stack_mirror *mirror, const u8 *circle, struct page_run run, u64 earlier)
{
	const struct layout_message *layout = &mirror->layout;
	bool joins = false;

	for (u64 page = 0; page < run.pages && earlier + page < layout->pages_done; page++) {
		u64 slot = (layout->head.place + earlier + page) % MIRROR_SLOTS;
		u64 skipped = page ? 0 : run.start % MIRROR_PAGE;
		bool present = !(layout->missing[slot / 64] & BIT(slot % 64));

		if (present && joins && slot)
			vector_last(&mirror->regions)->size += MIRROR_PAGE;
		else if (present)
			vector_add(&mirror->regions,
				   (struct stack_region){ (run.start & -MIRROR_PAGE) +
								  page * MIRROR_PAGE + skipped,
							  MIRROR_PAGE - skipped,
							  circle + slot * MIRROR_PAGE + skipped });
		joins = present;
	}
}

const struct stack_memory *stack_mirror_view(struct stack_mirror *mirror,
					     const struct sample *sample)
{
	const struct layout_message *layout = &mirror->layout;

	if (!mirror->last.time || mirror->last.time != sample->time ||
	    mirror->last.tid != sample->tid)
		return NULL;

	const u8 *circle = circle_of(mirror, mirror->last.mirror);
	mirror->last.time = 0;
	mirror->regions.count = 0;
	add_run(mirror, circle, layout->runs[0], 0);
	add_run(mirror, circle, layout->runs[1], layout->runs[0].pages);
	mirror->view = (struct stack_memory){ mirror->regions.items, mirror->regions.count };
	return &mirror->view;
}

struct stack_region stack_mirror_code(const struct stack_mirror *mirror)
{
	return (struct stack_region){ mirror->layout.code_start, mirror->layout.code_size,
				      mirror->layout.code };
}

const struct layout_message *stack_mirror_layout(const struct stack_mirror *mirror)
{
	return &mirror->layout;
}

bool stack_mirror_saw_no_program(const struct stack_mirror *mirror)
{
	return mirror->layout.bound == BOUND_NO_PROGRAM;
}

/* The one whose end the layout's bound is about. */
static struct page_run last_run(const struct layout_message *layout)
{
	return layout->runs[!!layout->runs[1].pages];
}

enum cut_cause stack_mirror_limit(const struct stack_mirror *mirror, const struct unwound *stack)
{
	const struct layout_message *layout = &mirror->layout;
	struct page_run last = last_run(layout);
	u64 wanted = stack->wanted.place - (last.start & -MIRROR_PAGE);

	if (layout->bound == BOUND_GUESS && wanted >= last.pages * MIRROR_PAGE &&
	    wanted < MOST_STACK)
		return CUT_BEYOND_GUESS;
	return layout->bound == BOUND_TIME ? CUT_NO_TIME :
	       layout->bound == BOUND_ROOM ? CUT_NO_ROOM :
					     CUT_BEYOND_REACH;
}

void stack_mirror_learn(struct stack_mirror *mirror, const struct unwound *stack)
{
	const struct layout_message *layout = &mirror->layout;
	u64 start = last_run(layout).start, depth;

	if (layout->bound == BOUND_GUESS && stack->end == UNWOUND_OUT_OF_STACK)
		depth = stack->wanted.place - start;
	else if ((layout->bound == BOUND_GUESS && stack->end == UNWOUND_WHOLE &&
		  stack->state.arch) ||
		 (layout->bound == BOUND_THREAD && stack->migrates))
		depth = stack->state.values[stack->state.arch->stack_pointer] - start;
	else
		return;

	struct stack_zone zone = { layout->process, ZONE_OF(start) };
	struct zone_reach *told = &mirror->told[(zone.process + zone.number) % REMEMBERED_ZONES];

	/* What lies further away is on another stack. */
	if (depth > MOST_STACK)
		return;
	if (memcmp(&told->zone, &zone, sizeof(zone)) != 0)
		*told = (struct zone_reach){ zone };
	told->deepest = MAX(told->deepest, depth);

	u64 copied = last_run(layout).pages * MIRROR_PAGE;
	bool needs_more = MIN(2 * depth, MOST_STACK) > (told->reach ?: copied);
	if (++told->samples != TELLING_SAMPLES && !needs_more)
		return;
	told->reach = MIN(MAX(told->deepest * REACH_MARGIN, LEAST_REACH), MOST_STACK);
	bpf_stacks_set_reach(mirror->bpf, zone, told->reach);
}
