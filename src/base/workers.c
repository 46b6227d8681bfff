#include "base/workers.h"

#include "base/text.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

/* Each worker keeps tables of its own, so more of them cost memory and gain little. */
#define USUAL_MOST 8

struct job {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

size_t workers_available(void)
{
	const char *setting = getenv("SEAR_THREADS");
	cpu_set_t cpus;
	int count;

	if (setting && text_to_int(setting, &count) && count > 0)
		return (size_t)MIN(count, MAX_WORKERS);
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return USUAL_MOST;
	count = CPU_COUNT(&cpus);
	return (size_t)MIN(count, USUAL_MOST);
}

static void *run_job(void *context)
{
	struct job *job = context;

	for (size_t index; (index = job->next++) < job->count;)
		job->work(job->context, index);
	return NULL;
}

void workers_run(size_t count, void (*work)(void *context, size_t index), void *context)
{
	struct job job = { .work = work, .context = context, .count = count };
	size_t wanted = workers_available(), started = 0;
	pthread_t threads[MAX_WORKERS];

	while (started + 1 < MIN(wanted, count) && thread_start(&threads[started], run_job, &job))
		started++;
	run_job(&job);
	while (started)
		pthread_join(threads[--started], NULL);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	static const int own_doing[] = { SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGPIPE };
	sigset_t blocked, old;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(own_doing); i++)
		sigdelset(&blocked, own_doing[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	bool started = !pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return started;
}

void mutex_unlock_scoped(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

void queue_put(struct queue *queue, void *item)
{
	LOCK(&queue->mutex);

	vector_add(&queue->items, item);
	pthread_cond_signal(&queue->changed);
}

void *queue_take(struct queue *queue)
{
	LOCK(&queue->mutex);

	while (queue->taken == queue->items.count && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	if (queue->taken == queue->items.count)
		return NULL;
	void *item = queue->items.items[queue->taken++];
	if (queue->taken * 2 >= queue->items.count) {
		vector_drop_front(&queue->items, queue->taken);
		queue->taken = 0;
	}
	return item;
}

static bool is_empty(struct queue *queue)
{
	LOCK(&queue->mutex);

	return queue->taken == queue->items.count;
}

void *queue_poll(struct queue *queue)
{
	return is_empty(queue) ? NULL : queue_take(queue);
}

void queue_close(struct queue *queue)
{
	LOCK(&queue->mutex);

	queue->closed = true;
	pthread_cond_broadcast(&queue->changed);
}

void queue_free(struct queue *queue)
{
	vector_free(&queue->items);
}
