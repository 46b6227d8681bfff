#include "capture/sample_intake.h"

#include "capture/stack_mirror.h"
#include "capture/stack_rewriter.h"

/* What is kept for one ring. */
struct lane {
	const struct sample_intake *intake;
	u32 number;
	struct peeked_samples seen;
	struct output pages; /* records that wait for a sample's time */
	size_t last_page; /* where the last of them starts */
	bool has_layout; /* it is a layout, and for the next sample */
	struct output completed; /* a sample, with the fields that were withheld */
	struct output reading; /* the last one; the layout says if it is the sample's */
	u64 time; /* that the last pages were given */
	bool has_guessed;
	u64 excused; /* losses that were put down to messages */
};

struct sample_intake {
	const struct ring_set *rings;
	const struct header *live, *unwound;
	const struct bpf_stacks *bpf;
	struct thinning *thinning;
	VECTOR(struct lane) lanes;
};

struct sample_intake *sample_intake_new(const struct ring_set *rings, const struct header *live,
					const struct header *unwound, const struct bpf_stacks *bpf,
					struct thinning *thinning)
{
	struct sample_intake *intake = NEW(struct sample_intake);

	*intake = (struct sample_intake){ rings, live, unwound, bpf, thinning };
	for (u32 i = 0; i < rings->mapped_count; i++)
		vector_add(&intake->lanes, (struct lane){ intake, i });
	return intake;
}

void sample_intake_free(struct sample_intake *intake)
{
	if (!intake)
		return;
	vector_foreach(lane, &intake->lanes) {
		output_free(&lane->pages);
		output_free(&lane->reading);
		output_free(&lane->completed);
	}
	vector_free(&intake->lanes);
	free(intake);
}

/* A message is a sample with nothing but raw data, which follows its size. */
static bool take_message(struct lane *lane, const struct record *record)
{
	struct cursor raw = cursor_over(record + 1, record->size - sizeof(*record), false);
	u32 size = cursor_u32(&raw);
	struct message head;

	if (size != raw.left || raw.left < offsetof(struct probe_message, bytes))
		return false;
	memcpy(&head, raw.at, sizeof(head));
	if (head.mark != MESSAGE_MARK)
		return false;
	lane->has_layout = head.kind == MESSAGE_LAYOUT;
	/* The kernel pads the data and its size to whole words. */
	size &= -(u32)sizeof(u64);
	if (head.kind == MESSAGE_READING) {
		lane->reading.length = 0;
		output_bytes(&lane->reading, raw.at, size);
	} else {
		lane->last_page = lane->pages.length;
		mirror_record_add(
			&lane->pages,
			(struct mirror_record){ .mirror = lane->number + 1, .tid = NO_SAMPLE },
			raw.at, size);
	}
	return true;
}

static struct mirror_record *record_of_layout(const struct lane *lane)
{
	return lane->has_layout ? (void *)(lane->pages.data + lane->last_page) : NULL;
}

static const struct layout_message *layout_of(const struct lane *lane)
{
	return lane->has_layout ? (const void *)(record_of_layout(lane) + 1) : NULL;
}

/* The kernel counts lost messages along with lost samples. */
static void take_loss(struct lane *lane, const struct record *record, struct output *out)
{
	const struct sample_intake *intake = lane->intake;
	const struct event *first = intake->live->events.items[0];
	u64 id = record_word(record, 0), lost = record_word(record, 1);
	u64 excused = MIN(lost, bpf_stacks_failures(intake->bpf, lane->number) - lane->excused);
	bool is_own = id == bpf_stacks_writer(intake->bpf, lane->number);
	size_t known_size = sizeof(*record) + 2 * sizeof(u64);

	/* Its sample may be among the lost. */
	lane->has_layout = false;
	lane->excused += excused;
	if (lost == excused)
		return;

	size_t start = record_begin(out, PERF_RECORD_LOST, record->misc);
	output_u64(out, is_own ? first->ids.items[0] : id);
	output_u64(out, lost - excused);
	if (is_own)
		sample_id_add(out, first, 0, 0, lane->time);
	else
		output_bytes(out, (const u8 *)record + known_size, record->size - known_size);
	record_end(out, start);
}

/* A sample that interrupts another is stored first, with the later time. The pages must stay in the
 * order in which they were sent, even if they then come too late for their own sample. */
static void release_messages(struct lane *lane, const struct sample *sample, struct output *out)
{
	struct block pages = { (const u8 *)lane->pages.data, lane->pages.length };

	lane->time = MAX(lane->time, sample->time);
	block_foreach(page, &pages)
		((struct mirror_record *)page)->time = lane->time;
	lane->has_layout &= lane->time == sample->time;
	if (lane->has_layout) {
		record_of_layout(lane)->tid = sample->tid;
		lane->has_guessed |= layout_of(lane)->bound == BOUND_GUESS;
	}
	output_bytes(out, pages.data, pages.size);
	if (lane->has_layout && layout_of(lane)->probing == PROBING_DONE)
		mirror_record_add(out, *record_of_layout(lane), lane->reading.data,
				  lane->reading.length);
	lane->pages.length = 0;
	lane->has_layout = false;
}

/* Gives the sample all the fields of its live attr. Its own copy of the stack is empty. */
static const struct record *complete(struct lane *lane, const struct record *record)
{
	const struct sample_intake *intake = lane->intake;
	const struct event *event = record_event(intake->live, record, false);
	u64 withheld = event ? selector_withheld_fields(
				       intake->rings->counters.items[event->index].selector) :
			       0;
	struct output *out = &lane->completed;

	if (!withheld)
		return record;
	out->length = 0;
	output_bytes(out, record, record->size);
	if (withheld & PERF_SAMPLE_CALLCHAIN)
		output_u64(out, 0);
	bpf_stacks_add_registers(out, layout_of(lane));
	output_u64(out, 0);
	record_end(out, 0);
	return (const struct record *)out->data;
}

static void take_sample(struct lane *lane, struct output *out, const struct sample *sample)
{
	const struct sample_intake *intake = lane->intake;
	u32 weight = intake->thinning && !lane->seen.weight ?
			     thinning_weigh(intake->thinning, sample) :
			     1;
	bool is_rewritten = sample_is_rewritten(intake->unwound, sample);

	lane->seen.last_time = sample->time;
	lane->seen.last_size = sample->record->size;
	weight = sample->time < lane->seen.earliest ? 0 : weight;
	lane->has_layout &= weight > 0;
	if (is_rewritten)
		release_messages(lane, sample, out);
	if (!weight)
		return;

	size_t start = out->length;
	output_room(out, sizeof(struct record) + sample->event->leading_size);
	if (is_rewritten)
		sample_append_compact(out, sample);
	else
		output_bytes(out, sample->record, sample->record->size);
	thinning_apply(sample, weight, out->data + start);
	lane->seen.counts.kept++;
	lane->seen.counts.weighed_for += (lane->seen.weight ?: weight) - 1;
}

static void take_record(void *context, struct output *out, const struct record *record)
{
	struct lane *lane = context;
	const struct sample_intake *intake = lane->intake;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct sample sample;

	if (intake->bpf && is_sample && take_message(lane, record))
		return;
	if (intake->bpf && is_sample)
		record = complete(lane, record);
	if (intake->bpf && record->type == PERF_RECORD_LOST)
		take_loss(lane, record, out);
	else if (is_sample && !sample_parse(intake->live, record, &sample))
		take_sample(lane, out, &sample);
	else if (record->type != PERF_RECORD_LOST || !lane->seen.drops_losses)
		output_bytes(out, record, record->size);
}

static void take_sample_only(void *lane, struct output *out, const struct record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		take_record(lane, out, record);
}

void sample_intake_drain_lossy(const struct sample_intake *intake, const struct ring_set *rings,
			       struct output *records)
{
	struct sample_intake plain = { rings, intake->live, intake->unwound };

	for (size_t i = 0; i < rings->mapped_count; i++)
		if (rings->rings[i].page)
			ring_drain(&rings->rings[i], records,
				   &(struct ring_filter){ take_sample_only,
							  &(struct lane){ &plain } });
}

void sample_intake_drain(struct sample_intake *intake, struct output *records)
{
	vector_foreach(lane, &intake->lanes) {
		lane->seen = (struct peeked_samples){ 0 };
		ring_drain(&intake->rings->rings[lane->number], records,
			   &(struct ring_filter){ take_record, lane });
		if (intake->thinning)
			thinning_count(intake->thinning, lane->seen.counts);
	}
}

bool sample_intake_has_seen_guess(const struct sample_intake *intake)
{
	vector_foreach(lane, &intake->lanes)
		if (lane->has_guessed)
			return true;
	return false;
}

void sample_intake_peek(const struct sample_intake *intake, const struct ring *ring,
			struct ring_stretch stretch, struct peeked_samples *peeked,
			struct output *records)
{
	struct lane lane = { intake, .seen = *peeked };

	ring_peek(ring, stretch, records, &(struct ring_filter){ take_record, &lane });
	*peeked = lane.seen;
}
