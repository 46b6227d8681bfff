#include "analysis/summary.h"

#include "base/text.h"
#include "profile/idle_threads.h"

#include <math.h>

#define CRITICAL_VALUE 1.96

struct summarizer {
	struct summary *summary;
	const struct selection *selection;
	u8 *kinds; /* by frame */
	double timer_period; /* in a profile of waits, or 0 */
	struct pair_map functions, lines, libraries, commands, threads, lineless;
	u64 heaviest_command, heaviest_lineless, longest_thread;
};

void summary_prepare(struct profile_options *options)
{
	options->needs = NEED_THREADS | NEED_STACKS | NEED_A_STACK_EACH | NEED_LINES;
	options->inlining = INLINE_ALWAYS;
	options->max_stack = UINT32_MAX;
}

static enum thread_state state_of(const struct summary *summary, const struct tally *tally)
{
	return event_is_off_cpu(summary->event) ? STATE_BLOCKED : tally->context->detail.state;
}

/* A wait is measured, not sampled, so a long one is no less certain than a timer would make it. */
static void add_to(const struct summarizer *summarizer, struct portion *portion,
		   const struct tally *tally)
{
	const struct event *event = summarizer->summary->event;
	double each = (double)tally->period / (double)MAX(tally->samples, 1);

	if (state_of(summarizer->summary, tally) != STATE_RUNNING)
		each = MIN(each, summarizer->timer_period);
	/* Nor is a large block less certain than small ones of its size together. */
	if (event_is_of_heap(event) && event_counts_bytes(event))
		each = MIN(each, (double)event->attr.sample_period);
	portion->first = portion->samples ? MIN(portion->first, tally->first) : tally->first;
	portion->period += tally->period;
	portion->samples += tally->samples;
	portion->squares += each * (double)tally->period;
}

/* Where in its stack the function is that a sample counts for. Of a wait, that is the one which
 * asked the kernel to wait. */
static u32 place_of_function(const struct summarizer *summarizer, const struct tally *tally)
{
	u32 depth, place = 0;
	const u32 *stack = tally_stack(tally, &depth);

	if (state_of(summarizer->summary, tally) == STATE_RUNNING)
		return 0;
	while (place < depth && summarizer->kinds[stack[place]] == CODE_KERNEL)
		place++;
	return place < depth && !summarizer->selection->profile->frames.items[stack[place]].cut ?
		       place :
		       0;
}

static u32 frame_of_function(const struct summarizer *summarizer, const struct tally *tally)
{
	u32 place = place_of_function(summarizer, tally);

	return place ? tally->stack[place] : tally->self;
}

static enum time_part part_of(const struct summarizer *summarizer, const struct tally *tally)
{
	static const enum time_part parts[] = { [CODE_OWN] = PART_OWN,
						[CODE_STANDARD] = PART_LIBRARIES,
						[CODE_LIBRARY] = PART_LIBRARIES,
						[CODE_KERNEL] = PART_KERNEL,
						[CODE_UNPLACED] = PART_UNKNOWN };
	enum thread_state state = state_of(summarizer->summary, tally);
	enum time_part part = parts[summarizer->kinds[tally->self]];

	if (state != STATE_RUNNING)
		return state == STATE_BLOCKED ? PART_BLOCKED : PART_WAITING;
	return part == PART_KERNEL && !tally->context->pid &&
			       text_starts(tally->context->comm, "swapper") ?
		       PART_IDLE_CPUS :
		       part;
}

/* The item that a map has for a key, which is added if it is new. */
#define ITEM_FOR(vector, map, first, second, ...)                                    \
	({                                                                           \
		u64 number_ = pair_map_get(map, first, second).number;               \
		if (!number_) {                                                      \
			vector_add(vector, __VA_ARGS__);                             \
			pair_map_set(map, first, second, number_ = (vector)->count); \
		}                                                                    \
		vector_at(vector, number_ - 1);                                      \
	})

/* Adds to a sum in a map, and says whether that has become the greatest. */
static bool takes_the_lead(struct pair_map *sums, u64 key, u64 period, u64 *greatest)
{
	u64 sum = pair_map_get(sums, key, 0).number + period + 1;
	bool leads = sum > *greatest;

	pair_map_set(sums, key, 0, sum);
	*greatest = MAX(*greatest, sum);
	return leads;
}

static void add_line(struct summarizer *summarizer, const struct tally *tally)
{
	struct summary *summary = summarizer->summary;
	u32 depth;
	const u32 *stack = tally_stack(tally, &depth), *end = stack + depth;

	while (stack < end && summarizer->kinds[*stack] != CODE_OWN)
		stack++;
	if (stack == end)
		return;

	const struct frame *frame = &summary->profile->frames.items[*stack];
	const struct source_frame *source = frame->source;
	if (source && source->file && source->line) {
		u64 file = hash_pair(KEY(source->file),
				     *source->file == '/' ? 0 : KEY(source->directory));
		struct costly_line *line =
			ITEM_FOR(&summary->lines, &summarizer->lines, file, source->line,
				 (struct costly_line){ .frame = frame });

		line->frame = tally->first < line->portion.first ? frame : line->frame;
		add_to(summarizer, &line->portion, tally);
		return;
	}
	summary->lineless += tally->period;
	if (takes_the_lead(&summarizer->lineless, KEY(frame->location->dso), tally->period,
			   &summarizer->heaviest_lineless))
		summary->lineless_in = frame->location->dso;
}

static void add_function(struct summarizer *summarizer, const struct tally *tally)
{
	struct summary *summary = summarizer->summary;
	u32 index = frame_of_function(summarizer, tally);
	const struct frame *frame = &summary->profile->frames.items[index];
	enum thread_state state = state_of(summary, tally);
	struct costly_function *function = ITEM_FOR(
		&summary->functions, &summarizer->functions, frame_group(frame), state,
		(struct costly_function){
			.frame = frame, .state = state, .kind = summarizer->kinds[index] });

	add_to(summarizer, &function->portion, tally);
	summary->nameless += frame_is_nameless(frame) ? tally->period : 0;
}

static void add_library(struct summarizer *summarizer, const struct tally *tally)
{
	struct summary *summary = summarizer->summary;
	const struct dso *dso = summary->profile->frames.items[tally->self].location->dso;
	/* A runtime has a source file for each module, and a map for each process. */
	const char *name = dso->kind == BINARY_FILE || dso->kind == BINARY_VDSO ? dso->name : NULL;

	if (name && dso_is_program(dso) && !runtime_of_file(name))
		name = NULL;
	if (name)
		add_to(summarizer,
		       &ITEM_FOR(&summary->libraries, &summarizer->libraries, KEY(name), 0,
				 (struct costly_binary){ .name = name })
				->portion,
		       tally);
}

static void add_tally(struct summarizer *summarizer, const struct tally *tally)
{
	struct summary *summary = summarizer->summary;
	const struct context *context = tally->context;
	enum time_part part = part_of(summarizer, tally);

	add_to(summarizer, &summary->total, tally);
	add_to(summarizer, &summary->parts[part], tally);
	if (part == PART_IDLE_CPUS)
		return;
	takes_the_lead(&summarizer->threads, (u64)(u32)context->pid << 32 | (u32)context->tid,
		       tally->period, &summarizer->longest_thread);
	if (takes_the_lead(&summarizer->commands, KEY(context->process_comm), tally->period,
			   &summarizer->heaviest_command))
		summary->command = context->process_comm;
	if (tally->depth && summary->profile->frames.items[tally->stack[tally->depth - 1]].cut)
		summary->cut += tally->period;
	if (part == PART_LIBRARIES)
		add_library(summarizer, tally);
	add_function(summarizer, tally);
	add_line(summarizer, tally);
}

/* For any item that starts with its portion. */
static int compare_portions(const void *left, const void *right)
{
	const struct portion *a = left, *b = right;

	return COMPARE(b->period, a->period) ?: COMPARE(a->first, b->first);
}

static void find_paths(struct summarizer *summarizer)
{
	const struct summary *summary = summarizer->summary;
	passage_vector passages[SUMMARY_ROWS] = { 0 };

	pair_map_free(&summarizer->functions);
	vector_foreach(function, &summary->functions)
		pair_map_set(&summarizer->functions, frame_group(function->frame), function->state,
			     (u64)(function - summary->functions.items) + 1);
	vector_foreach(index, &summarizer->selection->tallies) {
		const struct tally *tally = selected_tally(summarizer->selection, *index);
		const struct frame *frame =
			&summary->profile->frames.items[frame_of_function(summarizer, tally)];
		u64 number = pair_map_get(&summarizer->functions, frame_group(frame),
					  state_of(summary, tally))
				     .number;

		if (number && !tally_is_idle(summary->profile, tally) &&
		    part_of(summarizer, tally) != PART_IDLE_CPUS)
			vector_add(
				&passages[number - 1],
				(struct passage){ *index, place_of_function(summarizer, tally) });
	}
	for (size_t i = 0; i < summary->functions.count; i++) {
		hot_path_find(&summary->functions.items[i].path, summary->profile,
			      summarizer->kinds, &passages[i]);
		vector_free(&passages[i]);
	}
}

/* A line of a file that has changed since would be another line. */
static void read_lines(struct summary *summary, struct source_files *sources)
{
	vector_foreach(line, &summary->lines) {
		const struct source_frame *source = line->frame->source;
		const struct source_file *file =
			source_files_get(sources, source->directory, source->file);
		char *doubt =
			source_file_doubt(file, source->line, summary->profile->header.modified);

		line->text = doubt ? NULL : source_file_line(file, source->line);
		if (summary->source_doubt)
			free(doubt);
		else
			summary->source_doubt = doubt;
	}
}

void summary_make(struct summary *summary, const struct selection *selection,
		  struct source_files *sources)
{
	const struct profile *profile = selection->profile;
	const struct event *event = profile->header.events.items[selection->events.first];
	struct summarizer summarizer = { summary, selection, profile_code_kinds(profile),
					 timer_period_of(event) };
	struct pair_map *const maps[] = { &summarizer.functions, &summarizer.lines,
					  &summarizer.libraries, &summarizer.commands,
					  &summarizer.threads,	 &summarizer.lineless };

	*summary = (struct summary){ profile, event, attr_has_stacks(&event->attr), "" };
	vector_foreach(index, &selection->tallies) {
		const struct tally *tally = selected_tally(selection, *index);

		if (tally_is_idle(profile, tally))
			summary->idle_period += tally->period;
		else
			add_tally(&summarizer, tally);
	}
	summary->commands = summarizer.commands.count;
	summary->threads = summarizer.threads.count;
	summary->busy = busy_time_of(selection, summary->parts[PART_IDLE_CPUS].samples);
	/* A wait begins before its sample. */
	if (event_is_wall(event) && summary->busy.elapsed)
		summary->busy.elapsed = MAX(summary->busy.elapsed, summarizer.longest_thread);
	vector_sort(&summary->functions, compare_portions);
	vector_sort(&summary->lines, compare_portions);
	vector_sort(&summary->libraries, compare_portions);
	summary->functions.count = MIN(summary->functions.count, SUMMARY_ROWS);
	summary->lines.count = MIN(summary->lines.count, SUMMARY_ROWS);
	summary->libraries.count = MIN(summary->libraries.count, SUMMARY_ROWS);
	find_paths(&summarizer);
	read_lines(summary, sources);
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		pair_map_free(maps[i]);
	free(summarizer.kinds);
}

void summary_free(struct summary *summary)
{
	vector_foreach(function, &summary->functions)
		vector_free(&function->path.frames);
	vector_foreach(line, &summary->lines)
		free(line->text);
	vector_free(&summary->functions);
	vector_free(&summary->lines);
	vector_free(&summary->libraries);
	free(summary->source_doubt);
}

/* Wilson's interval, which holds also near 0 and 100%, reaches further on one side: this is that
 * side. Samples of unequal periods count as fewer. */
double summary_margin(const struct summary *summary, const struct portion *portion)
{
	double total = (double)summary->total.period, z2 = CRITICAL_VALUE * CRITICAL_VALUE;

	if (!(summary->total.squares > 0))
		return 100;

	double share = (double)portion->period / total,
	       samples = total * total / summary->total.squares,
	       variance = (portion->squares * (1 - share) * (1 - share) +
			   MAX(summary->total.squares - portion->squares, 0) * share * share) /
			  (total * total);
	return 100 *
	       (CRITICAL_VALUE * sqrt(variance + z2 / (4 * samples * samples)) +
		fabs(0.5 - share) * z2 / samples) /
	       (1 + z2 / samples);
}
