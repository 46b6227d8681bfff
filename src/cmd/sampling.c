#include "cmd/sampling.h"

#include "base/text.h"
#include "capture/plan.h"
#include "capture/preload/bells.h"
#include "cmd/process.h"
#include "cmd/signals.h"
#include "kernel/cgroup.h"
#include "kernel/ring.h"
#include "kernel/topdown.h"
#include "kernel/tracefs.h"

#define MAX_RING_SIZE (1024 * MIB)
#define SETTINGS struct sampling_settings

const struct option sampling_options[] = {
	INCLUDE(event_options, events),
	TEXT('p', "pid", capture.target.pids, "LIST", "sample these running processes"),
	FLAG(0, "descendants", capture.target.descendants,
	     "with -p: also the children that are running already, and theirs"),
	TEXT('t', "tid", capture.target.tids, "LIST", "sample these running threads"),
	FLAG('a', "all-cpus", capture.target.all_cpus, "sample the whole system"),
	TEXT('C', "cpu", capture.target.cpus, "LIST", "sample on these CPUs, as in 0,2-3"),
	FLAG('i', "no-inherit", no_inherit, "leave out new threads and children"),
	TEXT('F', "freq", frequency, "HZ", "samples a second (4000, or 1000 with -g), or max"),
	FLAG(0, "strict-freq", strict_frequency, "fail if the kernel allows fewer"),
	TEXT('c', "count", period, "N", "sample every Nth event"),
	FLAG('g', NULL, default_stacks, "take whole stacks, with or without frame pointers"),
	TEXT('m', "mmap-pages", ring_size, "SIZE[,SIZE]",
	     "each CPU's buffer, in pages or as in 4M; and that for a trace"),
	TEXT('u', "uid", capture.target.user, "USER", "sample this user's processes"),
	OPTION(LIST, 'G', "cgroup", cgroups, "LIST",
	       "with -a or -C, sample each event only in its cgroup"),
	FLAG(0, "all-user", all_user, "sample user space only"),
	FLAG(0, "all-kernel", all_kernel, "sample the kernel only"),
	FLAG(0, "no-ptrace", capture.no_ptrace,
	     "without BPF, do not stop threads to read a language's frames"),
	CHOICE(0, "language-frames", capture.language_frames,
	       "add the frames of Python, Java and JavaScript to stacks (default)"),
	FLAG(0, "no-bpf-event", capture.no_bpf_events,
	     "leave out the records of BPF programs being loaded"),
	OPTION(INT, 'r', "realtime", capture.priority, "N",
	       "run sear itself with this real-time priority"),
	{ 0 },
};

static struct error *parse_rate(struct sampling_settings *settings, const struct host *host)
{
	struct capture_options *capture = &settings->capture;
	u64 most = (u64)host_setting(host, "perf_event_max_sample_rate", INT32_MAX);

	if (settings->frequency && settings->period)
		return error_usage("-F and -c both set the rate. Choose one.");
	if (settings->period &&
	    (!text_to_u64(settings->period, 0, &capture->period) || !capture->period))
		return error_usage("-c takes a number above 0, not '%s'", settings->period);
	if (settings->frequency && !strcasecmp(settings->frequency, "max"))
		capture->frequency = most;
	else if (settings->frequency &&
		 (!text_to_u64(settings->frequency, 10, &capture->frequency) ||
		  !capture->frequency))
		return error_usage("-F takes a number above 0 or 'max', not '%s'",
				   settings->frequency);
	capture->most_frequency = most;
	if (capture->frequency <= most)
		return NULL;
	if (settings->strict_frequency)
		return error_new("kernel.perf_event_max_sample_rate allows %llu samples a second. "
				 "Lower -F, or raise that with sysctl.",
				 most);
	if (!capture->quiet)
		notice(host->notices,
		       "Note: kernel.perf_event_max_sample_rate allows %llu samples a second, so "
		       "that is the rate. Raise it with sysctl for more.",
		       most);
	capture->frequency = most;
	return NULL;
}

static struct error *parse_ring_size(const char *text, size_t *size)
{
	u64 wanted;

	if (text_to_u64(text, 10, &wanted) && wanted <= MAX_RING_SIZE)
		wanted *= ring_page_size();
	else if (!text_to_size(text, &wanted))
		wanted = 0;
	if (!wanted || wanted > MAX_RING_SIZE)
		return error_usage(
			"-m takes a number of pages, or a size such as 4M, up to 1G; not '%s'",
			text);
	for (*size = ring_page_size(); *size < wanted;)
		*size *= 2;
	return NULL;
}

static struct error *parse_ring_sizes(const char *text, struct capture_options *capture)
{
	AUTO_FREE char *first = copy_text_part(text, strcspn(text, ","));

	if (*first || !strchr(text, ','))
		TRY(parse_ring_size(first, &capture->ring_size));
	return strchr(text, ',') ? parse_ring_size(strchr(text, ',') + 1, &capture->aux_ring_size) :
				   NULL;
}

static struct error *narrow_events(const struct invocation *invocation,
				   const struct sampling_settings *settings,
				   selector_vector *selectors)
{
	const struct target_options *target = &settings->capture.target;
	AUTO_FREE char *root = NULL;

	if (settings->all_user && settings->all_kernel)
		return error_usage("--all-user and --all-kernel would leave nothing. Choose one.");
	vector_foreach(selector, selectors)
		keep_to_level(selector, settings->all_user, settings->all_kernel);
	if (!settings->cgroups.count)
		return NULL;
	if (target->pids || target->tids || target->user ||
	    (invocation->words.count && !target->all_cpus && !target->cpus))
		return error_usage("cgroups are sampled on whole CPUs: give -a or -C with -G");
	TRY(cgroup_root(&invocation->host, &root));
	return assign_cgroups(&settings->cgroups, root, selectors);
}

static struct error *parse_stack_mode(void *stacks, const char *text)
{
	return stack_choice_parse(text, stacks);
}

static struct error *parse_copy_size(void *stacks, const char *text)
{
	AUTO_FREE char *with_method = format_text("dwarf,%s", text);
	struct stack_choice sized = { 0 };

	TRY(stack_choice_parse(with_method, &sized));
	((struct stack_choice *)stacks)->copy_size = sized.copy_size;
	return NULL;
}

static bool copies_stack(const struct capture_options *capture, const struct selector *selector)
{
	return plan_stack_method(capture, selector) >= STACKS_COPY;
}

/* The CPU notes a precise sample's address at once, and the stack is copied at the interrupt. */
static void warn_of_precision(const struct capture_options *capture)
{
	vector_foreach(selector, capture->selectors)
		if ((selector->most_precise || selector->attr.precise_ip) &&
		    selector->attr.type != PERF_TYPE_SOFTWARE && copies_stack(capture, selector) &&
		    !capture->quiet)
			notice(capture->sources->host.notices,
			       "Warning: %s is precise, so a sample's address comes from an "
			       "earlier "
			       "moment than its stack, and some stacks will be cut or wrong. Leave "
			       "out the p or P modifier.",
			       selector->name);
}

static void note_kernel_only_stacks(const struct capture_options *capture)
{
	vector_foreach(selector, capture->selectors)
		if (selector_is_function_tracer(selector) &&
		    plan_stack_method(capture, selector) > STACKS_NONE &&
		    !capture->kernel_chains_only && !capture->quiet)
			notice(capture->sources->host.notices,
			       "Note: the kernel gives no user frames for %s. For whole stacks, "
			       "add a probe with `sear probe` and record that.",
			       selector->name);
}

static struct error *add_bells(struct event_sources *sources, bool by_bpf,
			       selector_vector *selectors)
{
	AUTO_FREE char *bells = by_bpf ? copy_text("bpf-output:u,bpf-output:u") :
					 format_text("mem:%#lx/1:w:u,mem:%#lx/1:w:u",
						     BELL_WITH_STACK, BELL_WITHOUT_STACK);

	TRY(events_parse(sources, bells, selectors));
	selectors->items[0].stacks.method = STACKS_UNWIND;
	selectors->items[1].stacks.method = STACKS_NONE;
	vector_foreach(selector, selectors)
		selector->on_whole_cpus = by_bpf;
	return NULL;
}

static struct error *parse_events(const struct invocation *invocation,
				  const struct sampling_settings *settings,
				  struct event_sources *sources, selector_vector *selectors)
{
	TRY(open_event_sources(invocation, sources));
	TRY(parse_event_options(sources, &settings->events, selectors));
	vector_foreach(selector, selectors)
		if (selector->tool)
			return error_usage("%s cannot be sampled. Use it with `sear stat`.",
					   selector->name);
	/* The timer of --wall comes first. */
	if (selectors->count && settings->capture.wall && !attr_is_clock(&selectors->items->attr)) {
		selectors_cut(selectors, 0);
		TRY(events_parse(sources, "cpu-clock", selectors));
		TRY(parse_event_options(sources, &settings->events, selectors));
	}
	if (selectors->count)
		return NULL;
	if (settings->capture.alloc_interval)
		return add_bells(sources, capture_probes_heap(&settings->capture), selectors);
	if (settings->capture.wall)
		return events_parse(sources, "cpu-clock", selectors);
	TRY(events_parse(sources, "cycles", selectors));
	vector_foreach(selector, selectors)
		selector->most_precise = !copies_stack(&settings->capture, selector);
	return NULL;
}

struct error *sampling_parse(const struct invocation *invocation,
			     struct sampling_settings *settings, struct event_sources *sources,
			     selector_vector *selectors)
{
	struct capture_options *capture = &settings->capture;
	AUTO_FREE char *own_key = format_text("%s.call-graph", invocation->name);

	TRY(parse_rate(settings, &invocation->host));
	if (settings->default_stacks) {
		capture->stacks.method = STACKS_UNWIND;
		TRY(config_parse(invocation, "call-graph.record-mode", parse_stack_mode,
				 &capture->stacks));
		TRY(config_parse(invocation, own_key, parse_stack_mode, &capture->stacks));
	}
	TRY(config_parse(invocation, "call-graph.dump-size", parse_copy_size, &capture->stacks));
	if (settings->stacks)
		TRY(stack_choice_parse(settings->stacks, &capture->stacks));
	if (settings->ring_size)
		TRY(parse_ring_sizes(settings->ring_size, capture));
	capture->inherit = settings->no_inherit ? CHOICE_NO : CHOICE_UNSET;
	if (capture->priority)
		TRY(priority_check(capture->priority));
	capture->raise_priority = priority_raise;
	capture->prepare_tracer = signals_prepare_tracer;
	capture->hold_suspension = signals_hold_suspension;
	capture->argv = invocation->argv;
	capture->sources = sources;
	capture->selectors = selectors;
	TRY(parse_events(invocation, settings, sources, selectors));
	warn_of_precision(capture);
	note_kernel_only_stacks(capture);
	if (plan_traces(capture) && !text_equal(invocation->name, "record"))
		return error_usage("%s cannot follow a trace. Use `sear record`.",
				   invocation->name);
	TRY(narrow_events(invocation, settings, selectors));
	return topdown_arrange(sources, selectors, 0);
}

struct error *sampling_add_tracepoints(const struct invocation *invocation,
				       struct sampling_settings *settings, const char *events)
{
	AUTO_FREE char *tracefs = NULL;

	TRY(tracefs_find(&invocation->host, &tracefs));
	vector_add(&settings->events, "event");
	vector_add(&settings->events, events);
	return NULL;
}

void sampling_choose_clock(struct capture_options *capture)
{
	/* Guards, sightings of waits and jitdump files must be timed by the samples' clock. */
	if (!capture->has_clock && plan_uses(capture, STACKS_UNWIND)) {
		capture->has_clock = true;
		capture->clock = CLOCK_MONOTONIC;
	}
}
