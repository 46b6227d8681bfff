/* The benchmarks of futexes. */
#include "analysis/spread.h"
#include "base/clock.h"
#include "workloads/benchmarks.h"
#include "workloads/crew.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USUAL_FUTEXES 1024
#define USUAL_SECONDS 10
#define USUAL_REPEATS 10
/* For threads that have been released to fall asleep. */
#define SETTLING_US 100000

struct trial {
	const struct bench_options *options;
	size_t threads, each; /* futexes, or threads to wake */
	u32 *words;
	u64 *results; /* by thread */
	atomic_bool is_over;
};

static void free_trial(struct trial *trial)
{
	free(trial->words);
	free(trial->results);
}

static struct error *prepare(struct trial *trial, const struct bench_options *options,
			     size_t words_each)
{
	cpu_set_t cpus;

	trial->options = options;
	trial->threads =
		(size_t)(options->threads				   ?:
				 sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 :
									     CPU_COUNT(&cpus));
	trial->words = NEW_ARRAY(u32, trial->threads * words_each + 2);
	trial->results = NEW_ARRAY(u64, trial->threads);
	if (options->locks_memory && mlockall(MCL_CURRENT | MCL_FUTURE))
		return error_advise(error_system("cannot lock the memory"),
				    "Raise `ulimit -l`, or leave out -m.");
	return NULL;
}

static const char *kind_of(const struct trial *trial)
{
	return trial->options->is_shared ? "shared" : "private";
}

static long futex(const struct trial *trial, u32 *word, int operation, size_t value, size_t second,
		  u32 *other)
{
	return syscall(SYS_futex, word,
		       operation | (trial->options->is_shared ? 0 : FUTEX_PRIVATE_FLAG), value,
		       second, other, 0L);
}

/* The word has another value, so each call ends when it has found the futex's queue. */
static int look_up(void *context, size_t index)
{
	struct trial *trial = context;
	u64 count = 0;

	for (; !trial->is_over; count++)
		futex(trial, &trial->words[index * trial->each + count % trial->each], FUTEX_WAIT,
		      1, 0, NULL);
	trial->results[index] = count;
	return 0;
}

static int lock_and_unlock(void *context, size_t index)
{
	struct trial *trial = context;
	u32 *word = &trial->words[index * trial->each];

	for (; !trial->is_over; trial->results[index]++) {
		if (futex(trial, word, FUTEX_LOCK_PI, 0, 0, NULL))
			return errno;
		usleep(1);
		futex(trial, word, FUTEX_UNLOCK_PI, 0, 0, NULL);
	}
	return 0;
}

static struct error *count_operations(struct output *out, struct trial *trial, crew_work *work)
{
	int seconds = trial->options->seconds ?: USUAL_SECONDS;
	struct crew crew = { work, trial };
	struct spread rates = { 0 };

	output_flush(out);
	TRY(crew_gather(&crew, trial->threads));
	crew_release(&crew);
	sleep((unsigned)seconds);
	trial->is_over = true;
	TRY(crew_finish(&crew));
	for (size_t i = 0; i < trial->threads; i++) {
		u64 rate = trial->results[i] / (u64)seconds;
		const u32 *first = &trial->words[i * trial->each];

		spread_add(&rates, rate);
		if (!trial->options->is_silent && trial->each > 1)
			output_printf(out, "[thread %2zu] futexes: %p ... %p [ %llu ops/sec ]\n", i,
				      (const void *)first, (const void *)(first + trial->each - 1),
				      rate);
		else if (!trial->options->is_silent)
			output_printf(out, "[thread %3zu] futex: %p [ %llu ops/sec ]\n", i,
				      (const void *)first, rate);
	}
	output_printf(out, "%sAveraged %.0f operations/sec (+- %.2f%%), total secs = %d\n",
		      trial->options->is_silent ? "" : "\n", spread_mean(&rates),
		      spread_error(&rates), seconds);
	return NULL;
}

struct error *bench_futex_hash(struct output *out, const struct bench_options *options)
{
	SCOPED(free_trial)
	struct trial trial = { .each = (size_t)(options->futexes ?: USUAL_FUTEXES) };

	TRY(prepare(&trial, options, trial.each));
	output_printf(out,
		      "Run summary [PID %d]: %zu threads, each operating on %zu [%s] futexes for "
		      "%d secs.\n\n",
		      getpid(), trial.threads, trial.each, kind_of(&trial),
		      options->seconds ?: USUAL_SECONDS);
	return count_operations(out, &trial, look_up);
}

struct error *bench_futex_lock(struct output *out, const struct bench_options *options)
{
	SCOPED(free_trial) struct trial trial = { .each = options->has_futex_each };

	TRY(prepare(&trial, options, 1));
	output_printf(
		out,
		"Run summary [PID %d]: %zu threads doing pi lock/unlock pairing for %d secs.\n\n",
		getpid(), trial.threads, options->seconds ?: USUAL_SECONDS);
	return count_operations(out, &trial, lock_and_unlock);
}

static int wait_for_waker(void *context, UNUSED size_t index)
{
	struct trial *trial = context;

	if (!trial->options->inherits_priority)
		return TEMP_FAILURE_RETRY(futex(trial, trial->words, FUTEX_WAIT, 0, 0, NULL)) ?
			       errno :
			       0;
	while (futex(trial, trial->words, FUTEX_WAIT_REQUEUE_PI, 0, 0, trial->words + 1))
		if (errno != EAGAIN && errno != EINTR)
			return errno;
	futex(trial, trial->words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL);
	return 0;
}

/* Gives the time that it has taken. */
static u64 wake(const struct trial *trial, size_t count, size_t at_once)
{
	u64 start = clock_now();

	for (size_t woken = 0; woken < count;) {
		long more = futex(trial, trial->words, FUTEX_WAKE, MIN(at_once, count - woken), 0,
				  NULL);

		woken += (size_t)MAX(more, 0);
	}
	return clock_now() - start;
}

typedef struct error *waker(struct trial *trial, struct spread *times);

static struct error *wake_alone(struct trial *trial, struct spread *times)
{
	spread_add(times, wake(trial, trial->threads, trial->each));
	return NULL;
}

static int wake_share(void *context, size_t index)
{
	struct trial *trial = context;

	trial->results[index] = wake(trial, trial->each, trial->each);
	return 0;
}

static struct error *wake_in_parallel(struct trial *trial, struct spread *times)
{
	size_t wakers = trial->threads / trial->each;
	struct crew crew = { wake_share, trial };
	struct error *error = crew_gather(&crew, wakers);

	if (error) {
		wake(trial, trial->threads, trial->threads);
		return error;
	}
	crew_release(&crew);
	TRY(crew_finish(&crew));
	for (size_t i = 0; i < wakers; i++)
		spread_add(times, trial->results[i]);
	return NULL;
}

static struct error *requeue(struct trial *trial, struct spread *times)
{
	bool inherits = trial->options->inherits_priority;
	u64 start = clock_now();

	for (long moved = 0, more; moved < (long)trial->threads; moved += more)
		if ((more = futex(trial, trial->words,
				  inherits ? FUTEX_CMP_REQUEUE_PI : FUTEX_CMP_REQUEUE, inherits,
				  trial->each, trial->words + 1)) < 0)
			return error_system("the kernel refuses to requeue");
	spread_add(times, clock_now() - start);
	if (!inherits)
		futex(trial, trial->words + 1, FUTEX_WAKE, trial->threads, 0, NULL);
	return NULL;
}

/* `deed` is the start of each line. */
static struct error *time_wakes(struct output *out, struct trial *trial, waker *end_waits,
				const char *deed)
{
	struct spread means = { 0 };

	for (int run = 1; run <= (trial->options->repeats ?: USUAL_REPEATS); run++) {
		struct crew sleepers = { wait_for_waker, trial };
		struct spread times = { 0 };

		output_flush(out);
		TRY(crew_gather(&sleepers, trial->threads));
		crew_release(&sleepers);
		usleep(SETTLING_US);

		struct error *error = end_waits(trial, &times);
		TRY(error_first(error, crew_finish(&sleepers)));
		spread_add(&means, (u64)spread_mean(&times));
		if (trial->options->is_silent)
			continue;
		output_printf(out, "[Run %d]: %s in %.4f ms", run, deed,
			      spread_mean(&times) / NS_PER_MS);
		if (end_waits == wake_in_parallel)
			output_printf(out, " (+-%.2f%%)", spread_error(&times));
		output_char(out, '\n');
	}
	output_printf(out, "%s in %.4f ms (+-%.2f%%)\n", deed, spread_mean(&means) / NS_PER_MS,
		      spread_error(&means));
	return NULL;
}

static void print_blocking(struct output *out, const struct trial *trial)
{
	output_printf(out, "Run summary [PID %d]: blocking on %zu threads (at [%s] futex %p), ",
		      getpid(), trial->threads, kind_of(trial), (void *)trial->words);
}

struct error *bench_futex_wake(struct output *out, const struct bench_options *options)
{
	SCOPED(free_trial) struct trial trial = { .each = (size_t)(options->at_once ?: 1) };

	TRY(prepare(&trial, options, 0));
	print_blocking(out, &trial);
	output_printf(out, "waking up %zu at a time.\n\n", trial.each);

	AUTO_FREE char *deed =
		format_text("Wokeup %zu of %zu threads", trial.threads, trial.threads);
	return time_wakes(out, &trial, wake_alone, deed);
}

struct error *bench_futex_wake_parallel(struct output *out, const struct bench_options *options)
{
	SCOPED(free_trial) struct trial trial = { 0 };

	TRY(prepare(&trial, options, 0));

	size_t wakers = MIN((size_t)options->at_once ?: trial.threads, trial.threads);
	if (!wakers || trial.threads % wakers)
		return error_usage(
			"the number of threads must be a multiple of that of the wakers");
	trial.each = trial.threads / wakers;
	print_blocking(out, &trial);
	output_printf(out, "%zu threads waking up %zu at a time.\n\n", wakers, trial.each);

	AUTO_FREE char *deed = format_text("Avg per-thread latency (waking %zu/%zu threads)",
					   trial.each, trial.threads);
	return time_wakes(out, &trial, wake_in_parallel, deed);
}

struct error *bench_futex_requeue(struct output *out, const struct bench_options *options)
{
	SCOPED(free_trial) struct trial trial = { 0 };

	TRY(prepare(&trial, options, 0));
	trial.each = options->broadcasts ? trial.threads :
					   MIN((size_t)options->at_once ?: 1, trial.threads);
	output_printf(out,
		      "Run summary [PID %d]: Requeuing %zu threads (from [%s] %p to %s%p), %zu at "
		      "a time.\n\n",
		      getpid(), trial.threads, kind_of(&trial), (void *)trial.words,
		      options->inherits_priority ? "PI " : "", (void *)(trial.words + 1),
		      trial.each);

	AUTO_FREE char *deed =
		format_text("Requeued %zu of %zu threads", trial.threads, trial.threads);
	return time_wakes(out, &trial, requeue, deed);
}
