#include "capture/sampler.h"

#include "base/text.h"
#include "capture/plan.h"
#include "kernel/privilege.h"
#include "kernel/refusal.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define USUAL_RING_SIZE (512 * KIB)
#define STACK_RING_SIZE (4 * MIB)
/* Allocations come in bursts, and a probe cannot make the program wait. */
#define HEAP_RING_SIZE (32 * MIB)
/* The size of their rings is what bounds the cost of the stacks of wakers. */
#define WAKE_RING_PARTS 4
#define AUX_RING_SIZE (4 * MIB)
/* The spare ring holds the samples of a second divided by this, and at least so many. */
#define SPARE_FILLS 3
#define FEWEST_SPARE_SAMPLES 4
#define LEAST_SPARE_RATIO 4
#define SMALLEST_RING_SIZE (32 * KIB)
/* All rings together; a machine with many CPUs gets smaller ones. */
#define RING_BUDGET (512 * MIB)

static void close_set(struct ring_set *set)
{
	for (size_t i = 0; i < set->mapped_count; i++) {
		aux_ring_unmap(&set->traces[i]);
		ring_unmap(&set->rings[i]);
	}
	vector_foreach(counter, &set->counters)
		counter_close(counter);
	vector_free(&set->counters);
	free(set->rings);
	free(set->traces);
	free(set->watched);
	*set = (struct ring_set){ .target = set->target };
}

static size_t ring_of(const struct ring_set *set, const struct counter *counter, const int *fd)
{
	return (size_t)(fd - counter->fds) / (set->target->by_thread ? 1 : counter->thread_count);
}

/* The counters of the wake-ups belong to another set. */
static bool map_set(struct ring_set *set, const struct ring_set *owner, size_t size)
{
	set->mapped_count = ring_set_size(set);
	set->rings = NEW_ARRAY(struct ring, set->mapped_count);
	set->traces = NEW_ARRAY(struct aux_ring, set->mapped_count);
	set->watched = NEW_ARRAY(size_t, set->mapped_count);
	vector_foreach(counter, &owner->counters)
		counter_foreach_fd(fd, counter)
			if (!counter->selector->woken_offset == (set == owner) &&
			    !ring_attach(&set->rings[ring_of(set, counter, fd)], *fd, size))
				return false;
	return true;
}

static bool map_traces(struct sampler *sampler, size_t size)
{
	struct ring_set *set = &sampler->samples;

	sampler->tracing = NULL;
	vector_foreach(counter, &set->counters) {
		if (!counter->selector->traces)
			continue;
		sampler->tracing = counter;
		counter_foreach_fd(fd, counter) {
			size_t ring = ring_of(set, counter, fd);

			if (!set->traces[ring].bytes &&
			    !aux_ring_map(&set->traces[ring], &set->rings[ring], *fd, size,
					  sampler->options->snapshots))
				return false;
		}
	}
	return true;
}

/* Without a PMU, a timer shows the same hot spots that cycles would. */
static bool fall_back_to_clock(const struct capture_options *options, struct selector *selector)
{
	enum pmu_ability ability = refusal_try_plain(selector);

	if (ability == PMU_SAMPLES)
		return false;

	const char *rest = selector->name + strcspn(selector->name, ":/");
	AUTO_FREE char *old = selector->name;

	selector->name = strstr(old, "cycles") ? format_text("cpu-clock%s", rest) : copy_text(old);
	selector->attr.type = PERF_TYPE_SOFTWARE;
	selector->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	selector->attr.precise_ip = 0;
	selector->most_precise = false;
	if (!options->quiet)
		notice(options->sources->host.notices,
		       "Note: this machine cannot sample cycles (%s), so sear samples cpu-clock, a "
		       "timer.",
		       ability == PMU_COUNTS ? "its PMU counts, but has no interrupt" :
					       "it has no hardware PMU");
	return true;
}

static struct error *open_event(struct sampler *sampler, struct selector *selector)
{
	const struct host *host = &sampler->options->sources->host;
	struct ring_set *set = &sampler->samples;
	bool leads = selector->leader == set->counters.count;
	const struct counter *leader = leads ? NULL : &set->counters.items[selector->leader];
	struct target_thread every_thread = { -1, -1 };
	struct target whole_cpus = { set->target->cpus,
				     { .items = &every_thread, .count = 1 },
				     .whole_cpus = true };
	struct counter counter;
	struct error *error =
		counter_open(&counter, host, selector->on_whole_cpus ? &whole_cpus : set->target,
			     selector, leader);

	if (error && counter_is_unsupported(error) && !selector->attr.branch_sample_type &&
	    attr_is(&selector->attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) &&
	    fall_back_to_clock(sampler->options, selector)) {
		bool kept_to_user = counter.kept_to_user;

		error_free(error);
		error = counter_open(&counter, host, set->target, selector, leader);
		counter.kept_to_user |= kept_to_user;
	}
	/* A wall-clock profile can do without. */
	if (error && selector->woken_offset) {
		error_free(error_take(&error));
		counter = (struct counter){ selector };
	}
	if (!error)
		vector_add(&set->counters, counter);
	return error;
}

static struct error *open_events(struct sampler *sampler, bool has_bpf, bool *kept_to_user)
{
	const struct capture_options *options = sampler->options;
	struct counter counter;

	plan_events(options, sampler->samples.target, sampler->ring_size, has_bpf);
	vector_foreach(selector, options->selectors) {
		TRY(open_event(sampler, selector));
		*kept_to_user |= vector_last(&sampler->samples.counters)->kept_to_user;
	}
	sampler->tracker = plan_tracker(options, &sampler->tracked);
	TRY(counter_open(&counter, &options->sources->host, &sampler->tracked, &sampler->tracker,
			 NULL));
	vector_add(&sampler->tasks.counters, counter);
	return NULL;
}

static size_t first_ring_size(const struct capture_options *options, const struct target *target)
{
	bool copies = plan_uses(options, STACKS_COPY) || plan_uses(options, STACKS_UNWIND);
	size_t size = capture_probes_heap(options) ? HEAP_RING_SIZE :
		      copies			   ? STACK_RING_SIZE :
						     USUAL_RING_SIZE;
	while (size > USUAL_RING_SIZE &&
	       size * (target->by_thread ? target->threads.count : target->cpus.count) >
		       RING_BUDGET)
		size /= 2;
	return options->ring_size ?: MAX(size, ring_page_size());
}

struct error *sampler_open(struct sampler *sampler, const struct capture_options *options,
			   const struct target *target, bool has_bpf)
{
	const struct host *host = &options->sources->host;
	bool kept_to_user = false;

	*sampler = (struct sampler){ .options = options,
				     .tracked = *target,
				     .ring_size = first_ring_size(options, target) };
	sampler->tracked.cpus = (int_vector){ 0 };
	if (target->by_thread)
		vector_add(&sampler->tracked.cpus, -1);
	else
		host_online_cpus(host, &sampler->tracked.cpus);
	sampler->samples.target = sampler->wakes.target = sampler->spare.target = target;
	sampler->tasks.target = &sampler->tracked;

	/* The limit on locked memory is shared with the user's other processes, so we learn it by
	 * trying. */
	for (size_t task_size = USUAL_RING_SIZE;; task_size /= 2) {
		TRY(open_events(sampler, has_bpf, &kept_to_user));
		if (map_set(&sampler->samples, &sampler->samples, sampler->ring_size) &&
		    map_set(&sampler->wakes, &sampler->samples,
			    MAX(sampler->ring_size / WAKE_RING_PARTS, ring_page_size())) &&
		    map_set(&sampler->tasks, &sampler->tasks, MAX(task_size, ring_page_size())) &&
		    map_traces(sampler, options->aux_ring_size ?:
						MAX(AUX_RING_SIZE / USUAL_RING_SIZE * task_size,
						    ring_page_size())))
			break;
		if ((errno != EPERM && errno != ENOMEM) || task_size < SMALLEST_RING_SIZE / 2)
			return error_advise(
				error_system("cannot map a ring buffer of %zu KiB for each CPU",
					     sampler->ring_size / 1024),
				"Use a smaller -m, or raise `ulimit -l` or the sysctl "
				"kernel.perf_event_mlock_kb.");
		close_set(&sampler->wakes);
		close_set(&sampler->samples);
		close_set(&sampler->tasks);
		if (!options->ring_size &&
		    sampler->ring_size > MAX(SMALLEST_RING_SIZE, ring_page_size()))
			sampler->ring_size /= 2;
	}
	if (kept_to_user && !options->quiet)
		notice(host->notices,
		       "Note: kernel.perf_event_paranoid is %d, so only user space is sampled. "
		       "%s, or set it to 1, to include the kernel.",
		       host_setting(host, "perf_event_paranoid", 2), privilege_for_sampling(host));
	return NULL;
}

static bool open_spare(struct sampler *sampler, size_t ring_size)
{
	struct perf_event_attr *attr = &sampler->spare_selector.attr;
	struct counter counter;

	sampler->spare_selector = *sampler->samples.counters.items->selector;
	attr->sample_freq = MIN(ring_size / attr->sample_stack_user * SPARE_FILLS,
				attr->sample_freq / LEAST_SPARE_RATIO);
	attr->enable_on_exec = 0;

	struct error *error = counter_open(&counter, &sampler->options->sources->host,
					   sampler->spare.target, &sampler->spare_selector, NULL);
	if (!error)
		vector_add(&sampler->spare.counters, counter);
	error_free(error);
	if (sampler->spare.counters.count && map_set(&sampler->spare, &sampler->spare, ring_size))
		return true;
	close_set(&sampler->spare);
	return false;
}

/* Each of three events takes as many as the first, and half should be left for binaries. */
static bool has_descriptors_to_spare(const struct sampler *sampler)
{
	const struct counter *first = sampler->samples.counters.items;
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       limit.rlim_cur / 2 > 3 * first->cpu_count * first->thread_count;
}

void sampler_add_spare(struct sampler *sampler)
{
	const struct perf_event_attr *attr = &sampler->samples.counters.items->selector->attr;

	/* Without the kernel's count, nothing would tell the losses that remain. */
	if (!(attr->read_format & PERF_FORMAT_LOST) || !has_descriptors_to_spare(sampler))
		return;
	/* Any PMU can count cycles twice. */
	if (sampler->samples.counters.count > 1 || !attr->freq || attr->precise_ip ||
	    attr->sample_freq < LEAST_SPARE_RATIO || !attr_has_stack_copy(attr) ||
	    attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ||
	    ~attr->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_TIME) ||
	    !(attr_is_clock(attr) || attr_is(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)))
		return;
	for (size_t size = MIN(sampler->ring_size, STACK_RING_SIZE);
	     size / FEWEST_SPARE_SAMPLES >= MAX(attr->sample_stack_user, ring_page_size()) &&
	     !open_spare(sampler, size);)
		size /= 2;
}

void sampler_close(struct sampler *sampler)
{
	close_set(&sampler->spare);
	close_set(&sampler->wakes);
	close_set(&sampler->samples);
	close_set(&sampler->tasks);
	vector_free(&sampler->tracked.cpus);
}

static void add_ids(struct header *header, struct event *event, const struct counter *counter)
{
	counter_foreach_fd(fd, counter)
		header_add_id(header, event, counter_id(*fd));
}

/* The kernel's own records about the switches' event, such as those of losses, keep its ids. */
static void describe_waits(const struct sampler *sampler, struct header *header,
			   struct perf_event_attr attr)
{
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.freq = 0;
	attr.sample_period = 1;
	add_ids(header,
		sampler->options->wall ? *vector_at(&header->events, 0) :
					 header_add_event(header, &attr, OFF_CPU_EVENT_NAME),
		vector_last(&sampler->samples.counters));
}

/* The kernel's own records belong to the first event. */
static void describe_heap(const struct sampler *sampler, struct header *header)
{
	struct perf_event_attr attr = plan_stored_attr(
		sampler->options, sampler->options->selectors->items, &sampler->tracker);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.sample_type &= ~(u64)PERF_SAMPLE_RAW;
	attr.bp_type = 0;
	attr.bp_addr = attr.bp_len = 0;
	attr.sample_period = sampler->options->alloc_interval;
	for (enum heap_event kind = 0; kind < HEAP_EVENTS; kind++)
		header_add_event(header, &attr, heap_event_names[kind]);
	vector_foreach(counter, &sampler->samples.counters)
		add_ids(header, header->events.items[0], counter);
	add_ids(header, header->events.items[0], sampler->tasks.counters.items);

	/* The tracker was opened last, so no event of ours has these. */
	u64 last_id = *vector_last(&header->events.items[0]->ids);
	for (enum heap_event kind = 1; kind < HEAP_EVENTS; kind++)
		header_add_id(header, header->events.items[kind], last_id + kind);
}

void sampler_describe(const struct sampler *sampler, struct header *header, enum event_form form)
{
	if (form == EVENTS_STORED && sampler->options->alloc_interval) {
		describe_heap(sampler, header);
		return;
	}
	vector_foreach(counter, &sampler->samples.counters) {
		const struct selector *selector = counter->selector;
		bool first = !header->events.count;
		struct perf_event_attr attr =
			form == EVENTS_LIVE ?
				selector_kernel_attr(selector) :
				plan_stored_attr(sampler->options, selector, &sampler->tracker);

		if (form == EVENTS_STORED && capture_counts_waits(sampler->options) &&
		    counter == vector_last(&sampler->samples.counters)) {
			describe_waits(sampler, header, attr);
			break;
		}

		if (form == EVENTS_STORED && selector_is_helper(selector)) {
			add_ids(header, header->events.items[0], counter);
			continue;
		}

		struct event *event = header_add_event(header, &attr, selector->name);
		event->leader = selector->leader;
		event->members = selector->members;
		event->group_name = selector->group_name;
		add_ids(header, event, counter);
		if (first && attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
			add_ids(header, event, sampler->tasks.counters.items);
	}
}

u64 ring_set_count_lost(const struct ring_set *set, size_t index)
{
	const struct counter *counter = vector_at(&set->counters, index);
	const struct perf_event_attr *attr = &counter->selector->attr;
	size_t size = (3 * set->counters.count + 3) * sizeof(u64);
	AUTO_FREE void *buffer = allocate(size, 1);
	u64 lost = 0;

	counter_foreach_fd(fd, counter) {
		ssize_t got = read(*fd, buffer, size);
		struct count_reader reader = count_reader_over(
			cursor_over(buffer, got > 0 ? (size_t)got : 0, false), attr->read_format);
		u64 id = counter_id(*fd);

		while (count_reader_next(&reader))
			lost += reader.count.id == id ? reader.count.lost : 0;
	}
	return lost;
}

/* Some kernels count the ticks that a late timer has skipped as lost, though the next sample weighs
 * for them. */
static bool has_lost_no_weight(const struct ring_set *set, size_t index)
{
	const struct perf_event_attr *attr = &vector_at(&set->counters, index)->selector->attr;

	for (size_t i = 0; i < ring_set_size(set); i++)
		if (ring_may_have_overflowed(&set->rings[i]))
			return false;
	return attr_is_clock(attr) && attr->sample_type & PERF_SAMPLE_PERIOD;
}

u64 sampler_add_losses(const struct sampler *sampler, const struct header *header, u64 made_up_for,
		       struct output *records)
{
	/* A switch whose sample is lost still counts, as one that was not sampled. */
	size_t count = capture_plain_events(sampler->options);

	for (size_t i = 0; i < count; i++) {
		u64 lost = ring_set_count_lost(&sampler->samples, i);

		lost -= i ? 0 : MIN(made_up_for, lost);
		if (!lost || has_lost_no_weight(&sampler->samples, i))
			continue;
		size_t start = record_begin(records, PERF_RECORD_LOST_SAMPLES, 0);
		output_u64(records, lost);
		sample_id_add(records,
			      header->events.items[sampler->options->alloc_interval ? 0 : i], 0, 0,
			      0);
		record_end(records, start);
	}
	return ring_set_count_lost(&sampler->tasks, 0);
}

void ring_set_enable(const struct ring_set *set, bool enable)
{
	vector_foreach(counter, &set->counters)
		if (counter->selector->attr.disabled)
			counter_enable(counter, enable);
}

void ring_set_drain(const struct ring_set *set, struct output *records)
{
	for (size_t i = 0; i < ring_set_size(set); i++)
		ring_drain(&set->rings[i], records, NULL);
}

int ring_set_watched_fd(const struct ring_set *set, size_t ring)
{
	size_t threads = set->target->by_thread ? 1 : set->target->threads.count;

	for (size_t *at = &set->watched[ring]; *at < set->counters.count * threads; ++*at) {
		const struct counter *counter = &set->counters.items[*at / threads];
		size_t own = MIN(threads, counter->thread_count);
		int fd = selector_is_helper(counter->selector) || *at % threads >= own ?
				 -1 :
				 counter->fds[ring * own + *at % threads];

		if (fd >= 0)
			return fd;
	}
	return -1;
}
