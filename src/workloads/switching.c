/* The benchmarks of the scheduler and of system calls. */
#include "base/clock.h"
#include "base/file.h"
#include "workloads/benchmarks.h"
#include "workloads/crew.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define GROUP_SIZE 20UL
#define MESSAGE_SIZE 100
#define USUAL_GROUPS 10
#define USUAL_MESSAGES 100
#define USUAL_EXCHANGES 1000000
#define USUAL_CALLS 10000000

struct channels {
	int_vector fds; /* to read, and to write, of each */
	int loops;
};

static void close_channels(struct channels *channels)
{
	vector_foreach(fd, &channels->fds)
		close(*fd);
	vector_free(&channels->fds);
}

static struct error *open_channels(struct channels *channels, size_t count, bool with_pipes)
{
	for (int ends[2]; channels->fds.count < 2 * count;) {
		if (with_pipes ? pipe2(ends, O_CLOEXEC) :
				 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
			return error_advise(error_system("cannot open %zu channels", count),
					    "Ask for fewer groups, or raise `ulimit -n`.");
		vector_add(&channels->fds, ends[0]);
		vector_add(&channels->fds, ends[1]);
	}
	return NULL;
}

static bool receive(const struct channels *channels, size_t channel, size_t size)
{
	char message[MESSAGE_SIZE];

	for (ssize_t got = 0; size; size -= (size_t)got)
		if ((got = TEMP_FAILURE_RETRY(
			     read(channels->fds.items[2 * channel], message, size))) <= 0)
			return false;
	return true;
}

static bool send_to(const struct channels *channels, size_t channel, size_t size)
{
	static const char message[MESSAGE_SIZE];

	return file_write_all(channels->fds.items[2 * channel + 1], message, size);
}

static void print_total(struct output *out, const struct bench_options *options, u64 elapsed)
{
	output_printf(out, options->is_simple ? "%s%llu.%03llu\n" : " %14s: %llu.%03llu [sec]\n",
		      options->is_simple ? "" : "Total time", elapsed / NS_PER_SECOND,
		      elapsed % NS_PER_SECOND / NS_PER_MS);
}

static void print_rate(struct output *out, const struct bench_options *options, u64 elapsed,
		       int count)
{
	print_total(out, options, elapsed);
	if (!options->is_simple)
		output_printf(out, "\n %14f usecs/op\n %14.0f ops/sec\n",
			      (double)elapsed / NS_PER_US / count,
			      (double)count * NS_PER_SECOND / (double)MAX(elapsed, 1));
}

/* Each sender of a group writes to each of its receivers. */
static int pass_messages(void *context, size_t index)
{
	const struct channels *channels = context;
	size_t first = index / (2 * GROUP_SIZE) * GROUP_SIZE, place = index % (2 * GROUP_SIZE);

	for (int loop = 0; loop < channels->loops; loop++)
		for (size_t i = 0; i < GROUP_SIZE; i++)
			if (!(place < GROUP_SIZE ? receive(channels, first + place, MESSAGE_SIZE) :
						   send_to(channels, first + i, MESSAGE_SIZE)))
				return errno;
	return 0;
}

struct error *bench_messaging(struct output *out, const struct bench_options *options)
{
	SCOPED(close_channels)
	struct channels channels = { .loops = options->loops ?: USUAL_MESSAGES };
	const char *kind = options->with_threads ? "threads" : "processes";
	size_t groups = (size_t)(options->groups ?: USUAL_GROUPS);
	u64 elapsed;

	TRY(open_channels(&channels, groups * GROUP_SIZE, options->with_pipes));
	TRY(crew_run(&(struct crew){ pass_messages, &channels, !options->with_threads },
		     2 * groups * GROUP_SIZE, &elapsed));
	if (!options->is_simple)
		output_printf(
			out,
			"# %zu sender and receiver %s per group\n# %zu groups == %zu %s run\n\n",
			GROUP_SIZE, kind, groups, 2 * groups * GROUP_SIZE, kind);
	print_total(out, options, elapsed);
	return NULL;
}

static int exchange(void *context, size_t index)
{
	const struct channels *channels = context;

	for (int loop = 0; loop < channels->loops; loop++)
		if (index ? !send_to(channels, 0, sizeof(int)) ||
				    !receive(channels, 1, sizeof(int)) :
			    !receive(channels, 0, sizeof(int)) ||
				    !send_to(channels, 1, sizeof(int)))
			return errno;
	return 0;
}

struct error *bench_pipe(struct output *out, const struct bench_options *options)
{
	SCOPED(close_channels)
	struct channels channels = { .loops = options->loops ?: USUAL_EXCHANGES };
	u64 elapsed;

	TRY(open_channels(&channels, 2, true));
	TRY(crew_run(&(struct crew){ exchange, &channels, !options->with_threads }, 2, &elapsed));
	if (!options->is_simple)
		output_printf(out, "# Executed %d pipe operations between two %s\n\n",
			      channels.loops, options->with_threads ? "threads" : "processes");
	print_rate(out, options, elapsed, channels.loops);
	return NULL;
}

struct error *bench_system_call(struct output *out, const struct bench_options *options)
{
	int count = options->loops ?: USUAL_CALLS;
	u64 start = clock_now();

	for (int i = 0; i < count; i++)
		getppid();

	u64 elapsed = clock_now() - start;
	if (!options->is_simple)
		output_printf(out, "# Executed %d getppid() calls\n", count);
	print_rate(out, options, elapsed, count);
	return NULL;
}
