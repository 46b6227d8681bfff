#include "workloads/sched_replay.h"

#include "base/clock.h"
#include "workloads/crew.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#define TRIALS 10

struct replay {
	const struct sched_script *script;
	sem_t *wakes; /* by task */
	_Atomic u64 cpu_time;
};

static void run_for(u64 length)
{
	for (u64 end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + length;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

static void sleep_for(u64 length)
{
	struct timespec pause = timespec_of(length);

	nanosleep(&pause, NULL);
}

static u64 least_time(void (*action)(u64), u64 length, int trials)
{
	u64 least = UINT64_MAX;

	while (trials--) {
		u64 start = clock_now();

		action(length);

		u64 taken = clock_now() - start;
		least = MIN(least, taken);
	}
	return least;
}

static int act(void *context, size_t index)
{
	struct replay *replay = context;
	const struct scripted_task *task = &replay->script->tasks.items[index];
	AUTO_FREE char *name = format_text(":%s", task->name);
	u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	prctl(PR_SET_NAME, name);
	vector_foreach(step, &task->steps) {
		if (step->kind == STEP_RUN)
			run_for(step->length);
		else if (step->kind == STEP_WAKE)
			sem_post(&replay->wakes[step->sleeper]);
		else if (step->length)
			sleep_for(step->length);
		else
			TEMP_FAILURE_RETRY(sem_wait(&replay->wakes[index]));
	}
	replay->cpu_time += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	return 0;
}

static void print_script(struct output *out, const struct sched_script *script)
{
	output_printf(out, "run measurement overhead: %llu nsecs\n",
		      least_time(run_for, 0, TRIALS));
	output_printf(out, "sleep measurement overhead: %llu nsecs\n",
		      least_time(sleep_for, 1, TRIALS));
	output_printf(out, "the run test took %llu nsecs\n", least_time(run_for, NS_PER_MS, 1));
	output_printf(out, "the sleep test took %llu nsecs\n", least_time(sleep_for, NS_PER_MS, 1));
	output_printf(out,
		      "nr_run_events:        %llu\nnr_sleep_events:      %llu\nnr_wakeup_events:   "
		      "  %llu\n",
		      script->counts[STEP_RUN], script->counts[STEP_SLEEP],
		      script->counts[STEP_WAKE]);
	vector_foreach(task, &script->tasks)
		output_printf(out, "task %6td (%20s:%10d), nr_events: %zu\n",
			      task - script->tasks.items, task->name, task->tid, task->steps.count);
	output_repeat(out, '-', 60);
	output_char(out, '\n');
}

struct error *sched_replay(struct output *out, const struct sched_script *script, u64 repeats)
{
	AUTO_FREE sem_t *wakes = NEW_ARRAY(sem_t, script->tasks.count);
	struct replay replay = { script, wakes };
	u64 elapsed_sum = 0, cpu_sum = 0, elapsed;

	for (size_t i = 0; i < script->tasks.count; i++)
		sem_init(&wakes[i], 0, 0);
	print_script(out, script);
	for (u64 run = 1; run - 1 < repeats && !out->failure; run++) {
		output_flush(out);
		replay.cpu_time = 0;
		TRY(crew_run(&(struct crew){ act, &replay }, script->tasks.count, &elapsed));
		elapsed_sum += elapsed;
		cpu_sum += replay.cpu_time;
		output_printf(out, "#%-3llu: %.3f, ravg: %.2f, cpu: %.2f / %.2f\n", run,
			      (double)elapsed / NS_PER_MS,
			      (double)elapsed_sum / (double)(run * NS_PER_MS),
			      (double)replay.cpu_time / NS_PER_MS,
			      (double)cpu_sum / (double)(run * NS_PER_MS));
	}
	return NULL;
}
