#include "workloads/crew.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE (256 * KIB)

struct crew_member {
	struct crew *crew;
	pthread_t thread;
	int pid, result;
};

/* A byte at the gate means work, and its end that the work is off. */
static void *serve(void *context)
{
	struct crew_member *member = context;
	struct crew *crew = member->crew;
	char byte = 0;

	if (file_write_all(crew->arrivals[1], &byte, 1) &&
	    TEMP_FAILURE_RETRY(read(crew->gate[0], &byte, 1)) == 1)
		member->result = crew->work(crew->context, (size_t)(member - crew->members));
	return NULL;
}

static int start_member(struct crew *crew, struct crew_member *member)
{
	pthread_attr_t attributes;

	member->crew = crew;
	if (crew->of_processes && !(member->pid = fork())) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(crew->gate[1]);
		serve(member);
		_exit(member->result);
	}
	if (crew->of_processes)
		return member->pid < 0 ? errno : 0;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int refusal = pthread_create(&member->thread, &attributes, serve, member);
	pthread_attr_destroy(&attributes);
	return refusal;
}

struct error *crew_gather(struct crew *crew, size_t count)
{
	int refusal = 0;
	char byte;

	crew->gate[0] = crew->gate[1] = crew->arrivals[0] = crew->arrivals[1] = -1;
	crew->members = NEW_ARRAY(struct crew_member, count);
	crew->count = 0;
	if (pipe2(crew->gate, O_CLOEXEC) || pipe2(crew->arrivals, O_CLOEXEC))
		refusal = errno;
	while (!refusal && crew->count < count &&
	       !(refusal = start_member(crew, &crew->members[crew->count]))) {
		crew->count++;
		refusal = TEMP_FAILURE_RETRY(read(crew->arrivals[0], &byte, 1)) == 1 ? 0 : errno;
	}
	if (!refusal)
		return NULL;
	error_free(crew_finish(crew));
	errno = refusal;
	return error_advise(error_system("cannot start %zu %s", count,
					 crew->of_processes ? "processes" : "threads"),
			    "Ask for fewer, or raise `ulimit -u` and `ulimit -n`.");
}

void crew_release(struct crew *crew)
{
	AUTO_FREE char *bytes = allocate(crew->count, 1);

	file_write_all(crew->gate[1], bytes, crew->count);
}

struct error *crew_finish(struct crew *crew)
{
	int failure = 0;

	close_scoped(&crew->gate[1]);
	for (struct crew_member *member = crew->members; member < crew->members + crew->count;
	     member++) {
		int status = 0;

		if (crew->of_processes && TEMP_FAILURE_RETRY(waitpid(member->pid, &status, 0)) > 0)
			member->result = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
		else if (!crew->of_processes)
			pthread_join(member->thread, NULL);
		failure = failure ?: member->result;
	}
	close_scoped(&crew->gate[0]);
	close_scoped(&crew->arrivals[0]);
	close_scoped(&crew->arrivals[1]);
	free(crew->members);
	crew->members = NULL;
	errno = failure;
	return failure ? error_system("the work has failed") : NULL;
}

struct error *crew_run(struct crew *crew, size_t count, u64 *elapsed)
{
	TRY(crew_gather(crew, count));

	u64 start = clock_now();
	crew_release(crew);

	struct error *error = crew_finish(crew);
	*elapsed = clock_now() - start;
	return error;
}
