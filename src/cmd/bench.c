#include "base/text.h"
#include "cmd/command.h"
#include "workloads/benchmarks.h"

struct bench_settings {
	struct bench_options bench;
	const char *format;
};

#define UNSET INT32_MIN
#define SETTINGS struct bench_settings
#define NUMBER(letter, name, field, help) OPTION(INT, letter, name, bench.field, "N", help)

static const struct option options[] = {
	TEXT('f', "format", format, "HOW", "default, or simple for the figure alone"),
	NUMBER('r', "repeat", repeats, "the runs of futex wake, wake-parallel and requeue (10)"),
	{ 0 },
};

static const struct option messaging_options[] = {
	NUMBER('g', "group", groups, "the groups of 20 senders and 20 receivers (10)"),
	NUMBER('l', "nr_loops", loops, "the messages from each sender to each receiver (100)"),
	FLAG('p', "pipe", bench.with_pipes, "use pipes, not sockets"),
	FLAG('t', "thread", bench.with_threads, "use threads, not processes"),
	{ 0 },
};

static const struct option pipe_options[] = {
	NUMBER('l', "loop", loops, "the exchanges (a million)"),
	FLAG('T', "threaded", bench.with_threads, "use threads, not processes"),
	{ 0 },
};

static const struct option call_options[] = { NUMBER('l', "loop", loops, "the calls (ten million)"),
					      { 0 } };

static const struct option memory_options[] = {
	{ OPTION_LACKING, 'c', "cycles", .help = "Run it under `sear stat -e cycles`." },
	TEXT('f', "function", bench.function, "NAME", "only this way to do it; help lists them"),
	NUMBER('l', "nr_loops", loops, "do it so many times (1)"),
	TEXT('s', "size", bench.size, "SIZE", "of the buffers (1MB)"),
	{ 0 },
};

static const struct option futex_options[] = {
	NUMBER('t', "threads", threads, "the threads (one for each CPU)"),
	FLAG('S', "shared", bench.is_shared, "use futexes that processes can share"),
	FLAG('s', "silent", bench.is_silent, "print only the result"),
	FLAG('m', "mlockall", bench.locks_memory, "lock all memory"),
	{ 0 },
};

#define FUTEX_OPTIONS(name, ...)                                                        \
	static const struct option name[] = { { OPTION_TABLE, .table = futex_options }, \
					      __VA_ARGS__,                              \
					      { 0 } }
#define SECONDS NUMBER('r', "runtime", seconds, "run for so many seconds (10)")

FUTEX_OPTIONS(hash_options, SECONDS,
	      NUMBER('f', "futexes", futexes, "the futexes of each thread (1024)"));
FUTEX_OPTIONS(lock_options, SECONDS,
	      FLAG('M', "multi", bench.has_futex_each, "a futex for each thread"));
FUTEX_OPTIONS(wake_options, NUMBER('w', "nwakes", at_once, "wake so many at a time (1)"));
FUTEX_OPTIONS(parallel_options, NUMBER('w', "nwakers", at_once, "the threads that wake (as many)"));
FUTEX_OPTIONS(requeue_options, NUMBER('q', "nrequeue", at_once, "requeue so many at a time (1)"),
	      FLAG('B', "broadcast", bench.broadcasts, "requeue all at once"),
	      FLAG('p', "pi", bench.inherits_priority, "requeue to a lock that inherits priority"));

static const struct option no_options[] = { { 0 } };

/* "bench sched pipe" is announced as sched/pipe. */
static struct error *measure(struct invocation *invocation, SETTINGS *settings, const char *name,
			     benchmark *work)
{
	struct bench_options chosen = settings->bench, *bench = &chosen;
	int *numbers[] = { &bench->repeats, &bench->loops,   &bench->groups, &bench->threads,
			   &bench->seconds, &bench->futexes, &bench->at_once };
	const char *collection = strchr(name, ' ') + 1, *own = strrchr(name, ' ') + 1;

	bench->is_simple = settings->format && text_equal(settings->format, "simple");
	if (settings->format && !bench->is_simple && !text_equal(settings->format, "default"))
		return error_usage("the format is default or simple, not '%s'", settings->format);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (*numbers[i] < 1 && *numbers[i] != UNSET)
			return error_usage("a benchmark takes numbers from 1 on, not %d",
					   *numbers[i]);
		*numbers[i] = MAX(*numbers[i], 0);
	}
	if (!bench->is_simple)
		output_printf(invocation->out, "# Running '%.*s/%s' benchmark:\n",
			      (int)(own - collection - 1), collection, own);
	output_flush(invocation->out);
	return work(invocation->out, bench);
}

#define BENCHMARK(function, words, text, table)                                               \
	static struct error *run_##function(struct invocation *invocation, void *settings)    \
	{                                                                                     \
		return measure(invocation, settings, "bench " words, bench_##function);       \
	}                                                                                     \
	static const struct command function##_command = { "bench " words, text, NULL, table, \
							   .run = run_##function }

BENCHMARK(messaging, "sched messaging", "groups of tasks send each other messages",
	  messaging_options);
BENCHMARK(pipe, "sched pipe", "two tasks take turns through pipes", pipe_options);
BENCHMARK(system_call, "syscall basic", "call getppid()", call_options);
BENCHMARK(memcpy, "mem memcpy", "copy a buffer", memory_options);
BENCHMARK(memset, "mem memset", "fill a buffer", memory_options);
BENCHMARK(futex_hash, "futex hash", "look futexes up in the kernel's table", hash_options);
BENCHMARK(futex_wake, "futex wake", "one thread wakes many", wake_options);
BENCHMARK(futex_wake_parallel, "futex wake-parallel", "several threads wake many",
	  parallel_options);
BENCHMARK(futex_requeue, "futex requeue", "move waiting threads to another futex", requeue_options);
BENCHMARK(futex_lock, "futex lock-pi", "take a lock that inherits priority", lock_options);

static struct error *run_all(struct invocation *invocation, void *settings,
			     const struct command *command)
{
	if (!command->subcommands) {
		TRY(command->run(invocation, settings));
		output_char(invocation->out, '\n');
	}
	for (const struct command *const *each = command->subcommands; each && *each; each++)
		TRY(run_all(invocation, settings, *each));
	return NULL;
}

/* For a word that is none of the command's subcommands, or no word. */
static struct error *list_or_run_all(struct invocation *invocation, void *settings,
				     const struct command *command)
{
	const char *word = invocation->words.items[0];

	if (word && text_equal(word, "all") && invocation->words.count == 1)
		return run_all(invocation, settings, command);
	if (word)
		return error_new("`%s %s` is not supported. `sear %s` lists what is.",
				 command->name, word, command->name);
	for (const struct command *const *each = command->subcommands; *each; each++)
		output_printf(invocation->out, "%14s: %s\n", strrchr((*each)->name, ' ') + 1,
			      (*each)->summary);
	output_printf(invocation->out, "%14s: each of those\n", "all");
	return NULL;
}

#define COLLECTION(word, text, ...)                                                    \
	static const struct command word##_collection;                                 \
	static struct error *run_##word(struct invocation *invocation, void *settings) \
	{                                                                              \
		return list_or_run_all(invocation, settings, &word##_collection);      \
	}                                                                              \
	static const struct command word##_collection = {                              \
		"bench " #word,                                                        \
		text,                                                                  \
		"BENCHMARK [OPTIONS]",                                                 \
		no_options,                                                            \
		.run = run_##word,                                                     \
		.subcommands = (const struct command *const[]){ __VA_ARGS__, NULL },   \
		.runs_program = true                                                   \
	}

COLLECTION(sched, "the scheduler: messaging, pipe", &messaging_command, &pipe_command);
COLLECTION(syscall, "system calls: basic", &system_call_command);
COLLECTION(mem, "memory: memcpy, memset", &memcpy_command, &memset_command);
COLLECTION(futex, "futexes: hash, wake, wake-parallel, requeue, lock-pi", &futex_hash_command,
	   &futex_wake_command, &futex_wake_parallel_command, &futex_requeue_command,
	   &futex_lock_command);

extern const struct command bench_command;

static struct error *run(struct invocation *invocation, void *settings)
{
	return list_or_run_all(invocation, settings, &bench_command);
}

const struct command bench_command = {
	.name = "bench",
	.summary = "time the scheduler, system calls, memory and futexes",
	.arguments = "sched|syscall|mem|futex|all [BENCHMARK [OPTIONS]]",
	.options = options,
	DEFAULTS(.bench = { .repeats = UNSET,
			    .loops = UNSET,
			    .groups = UNSET,
			    .threads = UNSET,
			    .seconds = UNSET,
			    .futexes = UNSET,
			    .at_once = UNSET }),
	.run = run,
	.subcommands = (const struct command *const[]){ &sched_collection, &syscall_collection,
							&mem_collection, &futex_collection, NULL },
	.runs_program = true,
};
