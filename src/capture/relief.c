#include "capture/relief.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#define THREADS 16
/* In the time that a ring takes to fill. */
#define TURNS_IN_RING 5
#define SHORTEST_TURN (250 * NS_PER_US)
/* A ring that holds more outlasts the waits that a crowd causes. */
#define ROOMY_RING NS_PER_SECOND
/* So many threads for each CPU are a crowd. */
#define LEAST_CROWD 3
#define CROWD_INTERVAL (20 * NS_PER_MS)
/* What the kernel gives to nice -20, against 0. */
#define RAISED_WEIGHT 87
/* Of the CPU time that a thread can count on, it should use between these parts. */
#define MOST_USE 0.5
#define LEAST_USE 0.125
#define MOST_HALVINGS 6
/* Beyond this the rings are left to fill. */
#define MOST_HELD (256 * MIB)
/* The kernel's part of a chain makes one sample so much larger than another. */
#define SAMPLE_SIZE_SPREAD (2 * KIB)
#define CLAIMING_PAUSE_US 200

/* Samples that have been taken from a ring. */
struct piece {
	struct output records;
	struct piece *earlier;
};

struct helper {
	struct relief *relief;
	pthread_t thread;
	sem_t call; /* to begin, and to end */
};

struct relief {
	const struct sampler *sampler;
	const struct sample_intake *intake;
	struct thinning *thinning;
	const struct pipeline *pipeline;
	u64 turn, start;
	u32 rings, cpus;
	int load_fd;
	s64 live_threads;
	u64 looked_at; /* the load */
	bool has_begun, is_sampling;
	u64 period; /* from one sample to the next, if there is a spare event */
	u32 spare_weight; /* how many of those one of its own stands for; or 0 */
	u64 lost_before; /* it was enabled */
	struct helper helpers[THREADS];
	size_t started;

	atomic_bool is_over;
	_Atomic(struct piece *) latest;
	_Atomic u64 spare_kept;
	atomic_size_t held; /* bytes, in those */
	atomic_uint claiming; /* threads that may have taken samples, and not listed them yet */
	_Atomic double use; /* a running mean */
};

/* How many threads want each CPU. */
static double crowd_of(const struct relief *relief)
{
	char text[128] = "";
	const char *slash =
		pread(relief->load_fd, text, sizeof(text) - 1, 0) > 0 ? strchr(text, '/') : NULL;
	const char *running = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;

	return running ? strtod(running, NULL) / relief->cpus : 0;
}

/* Two threads may do this at once, and one's change is then lost. That does no harm. */
static void adjust_thinning(struct relief *relief, u64 spent)
{
	double crowd = crowd_of(relief) / (getpriority(PRIO_PROCESS, 0) < 0 ? RAISED_WEIGHT : 1);
	double latest = (double)spent * crowd / (double)(relief->turn * THREADS), use = relief->use;
	unsigned halvings = relief->thinning->for_copying;

	use += (MIN(latest, MOST_USE * 4) - use) / (latest > use ? 8 : 32);
	if (use > MOST_USE && halvings < MOST_HALVINGS) {
		relief->thinning->for_copying = halvings + 1;
		use /= 2;
	} else if (use < LEAST_USE && halvings) {
		relief->thinning->for_copying = halvings - 1;
		use *= 2;
	}
	relief->use = use;
}

/* Takes over the records. */
static bool claim(struct relief *relief, struct ring *ring, struct ring_stretch stretch,
		  const struct peeked_samples *peeked, struct output *records)
{
	struct piece *piece = records->length ? NEW(struct piece) : NULL;

	relief->claiming++;

	bool is_ours = ring_claim(ring, stretch);
	if (is_ours && piece) {
		thinning_count(relief->thinning, peeked->counts);
		relief->held += records->length;
		*piece = (struct piece){ *records, relief->latest };
		*records = (struct output){ 0 };
		while (!atomic_compare_exchange_weak(&relief->latest, &piece->earlier, piece))
			;
		piece = NULL;
	}
	relief->claiming--;
	output_free(records);
	free(piece);
	return is_ours;
}

static void take_spare(struct relief *relief, u32 number, struct ring_stretch stretch, u64 earliest)
{
	struct ring *ring = &relief->sampler->spare.rings[number];
	struct peeked_samples peeked = { earliest, relief->spare_weight, true };
	struct output records = { 0 };

	if (earliest)
		sample_intake_peek(relief->intake, ring, stretch, &peeked, &records);
	if (claim(relief, ring, stretch, &peeked, &records))
		relief->spare_kept += peeked.counts.kept;
}

/*
 * The spare samples count from the time when the ring became full. They are looked at first and
 * claimed first, so whoever finds the ring emptied by another thread cannot drop any that count.
 * False if it has given up, and has to be tried again.
 */
static bool drain_ring(struct relief *relief, u32 number)
{
	struct ring *ring = &relief->sampler->samples.rings[number];
	struct ring_stretch spare = relief->spare_weight ?
					    ring_look(&relief->sampler->spare.rings[number]) :
					    (struct ring_stretch){ 0 };
	struct ring_stretch stretch = ring_look(ring);
	struct peeked_samples peeked = { .drops_losses = relief->spare_weight };
	struct output records = { 0 };

	sample_intake_peek(relief->intake, ring, stretch, &peeked, &records);

	u64 limit = stretch.tail + ring->size - peeked.last_size - SAMPLE_SIZE_SPREAD;
	bool was_full = stretch.head > limit;
	struct ring_stretch now = ring_look(ring);
	/* This thread has had to wait, and what it has read is out of date. */
	if (now.tail != stretch.tail || (now.head != stretch.head && now.head > limit)) {
		output_free(&records);
		return false;
	}
	if (relief->spare_weight)
		take_spare(relief, number, spare,
			   was_full ? peeked.last_time + relief->period / 2 : 0);
	return claim(relief, ring, stretch, &peeked, &records) || stretch.tail == stretch.head;
}

static void take_turn(struct relief *relief)
{
	u64 began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	thinning_see_backlog(relief->thinning, relief->held + pipeline_backlog(relief->pipeline));
	for (u32 ring = 0; ring < relief->rings && relief->held < MOST_HELD; ring++)
		drain_ring(relief, ring);
	adjust_thinning(relief, clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
}

static void *run(void *context)
{
	struct helper *helper = context;
	struct relief *relief = helper->relief;
	u64 cycle = relief->turn * THREADS,
	    first = relief->start + (u64)(helper - relief->helpers) * relief->turn;

	/* A thread's first allocation takes long. */
	free(copy_text(""));
	TEMP_FAILURE_RETRY(sem_wait(&helper->call));
	while (!relief->is_over) {
		u64 due = first + (clock_now() + cycle - first) / cycle * cycle;
		struct timespec until = timespec_of(due);

		if (sem_clockwait(&helper->call, CLOCK_MONOTONIC, &until))
			take_turn(relief);
	}
	return NULL;
}

/* In nanoseconds, with a busy CPU; or 0. */
static u64 time_to_fill(const struct sampler *sampler)
{
	u64 bytes_in_second = 0;

	vector_foreach(counter, &sampler->samples.counters) {
		const struct perf_event_attr *attr = &counter->selector->attr;
		u64 rate = attr->freq	       ? attr->sample_freq :
			   attr_is_clock(attr) ? NS_PER_SECOND / MAX(attr->sample_period, 1) :
						 0;

		if (attr_has_stack_copy(attr))
			bytes_in_second += rate * attr->sample_stack_user;
	}
	return bytes_in_second ? sampler->ring_size * NS_PER_SECOND / bytes_in_second : 0;
}

/* The number of usual samples that so many spare ones stand for, rounded. */
static u64 weight_of_spare(const struct sampler *sampler, u64 count)
{
	u64 rate = sampler->samples.counters.items->selector->attr.sample_freq;
	u64 spare_rate = sampler->spare_selector.attr.sample_freq;

	return (count * rate + spare_rate / 2) / spare_rate;
}

struct relief *relief_new(struct sampler *sampler, const struct sample_intake *intake,
			  struct thinning *thinning, const struct pipeline *pipeline)
{
	u64 fill_time = time_to_fill(sampler);

	if (!fill_time || fill_time > ROOMY_RING)
		return NULL;

	AUTO_FREE char *load = format_text("%s/loadavg", sampler->options->sources->host.procfs);
	struct relief *relief = NEW(struct relief);
	*relief = (struct relief){ sampler,
				   intake,
				   thinning,
				   pipeline,
				   MAX(fill_time / TURNS_IN_RING, SHORTEST_TURN),
				   clock_now(),
				   (u32)sampler->samples.mapped_count,
				   (u32)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
				   open(load, O_RDONLY | O_CLOEXEC),
				   (s64)sampler->samples.target->threads.count };
	if (!capture_counts_waits(sampler->options))
		sampler_add_spare(sampler);
	if (sampler->spare.counters.count) {
		u64 rate = sampler->samples.counters.items->selector->attr.sample_freq;

		relief->period = NS_PER_SECOND / rate;
		relief->spare_weight = (u32)weight_of_spare(sampler, 1);
	}
	/* In the crowd it would be too late to start them. */
	for (struct helper *helper = relief->helpers; relief->started < THREADS; helper++) {
		helper->relief = relief;
		sem_init(&helper->call, 0, 0);
		if (!thread_start(&helper->thread, run, helper))
			break;
		relief->started++;
	}
	return relief;
}

static void call_helpers(struct relief *relief)
{
	for (size_t i = 0; i < relief->started; i++)
		sem_post(&relief->helpers[i].call);
}

void relief_stop(struct relief *relief)
{
	if (!relief)
		return;
	relief->is_over = true;
	call_helpers(relief);
	while (relief->started)
		pthread_join(relief->helpers[--relief->started].thread, NULL);
}

void relief_free(struct relief *relief)
{
	if (!relief)
		return;
	relief_stop(relief);
	close_scoped(&relief->load_fd);
	for (struct piece *piece = relief->latest, *next; piece; piece = next) {
		next = piece->earlier;
		output_free(&piece->records);
		free(piece);
	}
	free(relief);
}

void relief_see_tasks(struct relief *relief, const struct block *tasks)
{
	if (!relief || relief->has_begun || relief->started < THREADS)
		return;
	block_foreach(record, tasks)
		relief->live_threads +=
			(record->type == PERF_RECORD_FORK) - (record->type == PERF_RECORD_EXIT);

	bool looks = clock_now() - relief->looked_at >= CROWD_INTERVAL;
	if (looks)
		relief->looked_at = clock_now();
	relief->has_begun = relief->live_threads > (s64)relief->cpus * LEAST_CROWD ||
			    (looks && crowd_of(relief) > LEAST_CROWD);
	if (!relief->has_begun)
		return;
	relief_enable(relief, relief->is_sampling);
	relief->lost_before = ring_set_count_lost(&relief->sampler->samples, 0);
	call_helpers(relief);
}

void relief_enable(struct relief *relief, bool enable)
{
	if (!relief)
		return;
	relief->is_sampling = enable;
	if (relief->has_begun)
		ring_set_enable(&relief->sampler->spare, enable);
}

u64 relief_made_up_for(const struct relief *relief)
{
	if (!relief_has_begun(relief) || !relief->spare_weight)
		return 0;

	u64 lost = ring_set_count_lost(&relief->sampler->samples, 0) - relief->lost_before;
	return MIN(weight_of_spare(relief->sampler, relief->spare_kept), lost);
}

bool relief_has_begun(const struct relief *relief)
{
	return relief && relief->has_begun;
}

void relief_collect(struct relief *relief, void (*take)(void *context, struct output *records),
		    void *context)
{
	AUTO_VECTOR(struct piece *) pieces = { 0 };

	for (u32 ring = 0; ring < relief->rings; ring++)
		while (!drain_ring(relief, ring))
			;
	/* A round must have all that has left the rings. */
	while (relief->claiming)
		usleep(CLAIMING_PAUSE_US);
	for (struct piece *piece = atomic_exchange(&relief->latest, NULL); piece;
	     piece = piece->earlier)
		vector_add(&pieces, piece);
	while (pieces.count) {
		AUTO_FREE struct piece *piece = pieces.items[--pieces.count];

		relief->held -= piece->records.length;
		take(context, &piece->records);
	}
}
