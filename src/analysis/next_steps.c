#include "analysis/next_steps.h"

#include "analysis/wait_costs.h"
#include "base/quote.h"

#define MOSTLY_IDLE_PERCENT 50
/* With fewer, a share of one half is uncertain by more than five points. */
#define ENOUGH_SAMPLES 400
#define HIGH_RATE 10000
#define SHORT_INTERVAL_KIB 16
#define LEAST_ANNOTATED_PERCENT 10
#define LONGEST_TYPED_NAME 60

struct advisor {
	const struct summary *summary;
	const char *workload, *input;
	next_step_vector *steps;
};

/* Takes over the texts. */
static void add_step(const struct advisor *advisor, char *command, char *reason)
{
	if (advisor->steps->count < MOST_NEXT_STEPS) {
		vector_add(advisor->steps, (struct next_step){ command, reason });
		return;
	}
	free(command);
	free(reason);
}

static void advise_recording(const struct advisor *advisor)
{
	const struct summary *summary = advisor->summary;
	const struct perf_event_attr *attr = &summary->event->attr;
	double off_cpu = busy_time_off_cpu(summary->busy);

	if (attr->type == EVENT_TYPE_FOREIGN || summary->event->decoded)
		return;
	if (off_cpu >= MOSTLY_IDLE_PERCENT && header_has_waits(&summary->profile->header))
		add_step(advisor,
			 format_text("sear summary%s -e " OFF_CPU_EVENT_NAME, advisor->input),
			 copy_text("where it waits"));
	else if (off_cpu >= MOSTLY_IDLE_PERCENT && !summary->parts[PART_IDLE_CPUS].samples)
		add_step(
			advisor, format_text("sear run --wall %s", advisor->workload),
			format_text("%.0f%% of the time is in no sample; this shows where it waits",
				    off_cpu));
	else if (!summary->has_stacks)
		add_step(advisor, format_text("sear run %s", advisor->workload),
			 copy_text("this recording has no stacks, so no callers are known"));
	else if (summary->total.samples < ENOUGH_SAMPLES && attr->freq &&
		 attr->sample_freq < HIGH_RATE && summary->busy.on_cpu)
		add_step(advisor, format_text("sear run -F %d %s", HIGH_RATE, advisor->workload),
			 copy_text("more samples give smaller margins of error"));
}

static void advise_annotation(const struct advisor *advisor)
{
	const struct summary *summary = advisor->summary;

	vector_foreach(function, &summary->functions) {
		const struct location *location = function->frame->location;
		double percent = summary_percent(summary, function->portion.period);

		if (function->kind != CODE_OWN || function->state != STATE_RUNNING ||
		    percent < LEAST_ANNOTATED_PERCENT || !location->symbol ||
		    location->symbol->nameless || location->dso->kind == BINARY_JIT)
			continue;
		const char *name =
			hottest_location(summary->profile, function->frame)->symbol->name;
		AUTO_OUTPUT struct output command = { 0 };

		if (strlen(name) > LONGEST_TYPED_NAME)
			return;
		output_printf(&command, "sear annotate%s %s", advisor->input,
			      *name == '-' ? "-- " : "");
		output_shell_word(&command, name);
		add_step(advisor, copy_text(output_string(&command)),
			 copy_text(function->frame->inlined ?
					   "your costliest code is inlined there" :
					   "your costliest code, line by line"));
		return;
	}
}

static void advise_for_heap(const struct advisor *advisor)
{
	const struct summary *summary = advisor->summary;
	const struct header *header = &summary->profile->header;
	enum heap_event shown = event_of_heap(summary->event);
	static const char *const reasons[HEAP_EVENTS] = {
		[HEAP_LIVE_BYTES] = "what was never freed",
		[HEAP_PEAK_BYTES] = "what the heap held at its largest",
	};

	if (summary->total.period / ENOUGH_SAMPLES < summary->event->attr.sample_period &&
	    summary->event->attr.sample_period > SHORT_INTERVAL_KIB * KIB &&
	    shown != HEAP_ALLOC_COUNT)
		add_step(advisor,
			 format_text("sear run --alloc=%dK %s", SHORT_INTERVAL_KIB,
				     advisor->workload),
			 copy_text("more samples give smaller margins of error"));
	vector_foreach(event, &header->events) {
		enum heap_event other = event_of_heap(*event);

		if (other > shown && other < HEAP_EVENTS && reasons[other] &&
		    record_counts_of(&summary->profile->counts, *event).samples)
			add_step(
				advisor,
				format_text("sear summary%s -e %s", advisor->input, (*event)->name),
				copy_text(reasons[other]));
	}
}

void next_steps_find(const struct summary *summary, const struct step_words *words,
		     next_step_vector *steps)
{
	struct advisor advisor = { summary, words->workload ?: "COMMAND", words->input, steps };
	if (words->slow_limit)
		add_step(&advisor,
			 format_text("sear summary%s --slower-than %gms", advisor.input,
				     (double)words->slow_limit / NS_PER_MS),
			 copy_text("the slow calls alone"));
	if (summary->profile->counts.calls.list.count)
		add_step(&advisor, format_text("sear report%s --spans", advisor.input),
			 copy_text("how long the calls took"));
	if (event_is_of_heap(summary->event)) {
		advise_for_heap(&advisor);
	} else {
		advise_recording(&advisor);
		advise_annotation(&advisor);
	}
	add_step(&advisor, format_text("sear report%s", advisor.input),
		 copy_text(summary->has_stacks ? "all functions, with their callers and callees" :
						 "all functions"));
	if (summary->has_stacks)
		add_step(&advisor, format_text("sear export%s -o profile.html", advisor.input),
			 copy_text("a page with a flame graph and a timeline"));
}

void next_steps_free(next_step_vector *steps)
{
	vector_foreach(step, steps) {
		free(step->command);
		free(step->reason);
	}
	vector_free(steps);
}
