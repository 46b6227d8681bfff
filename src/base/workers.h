/* Threads for work that splits, and a queue between threads that run side by side. */
#pragma once

#include "base/vector.h"

#include <pthread.h>

#define MAX_WORKERS 64

/* SEAR_THREADS if it is set, else the CPUs that we may use, up to eight. */
size_t workers_available(void);

/*
 * Calls work(context, i) for each i below count, in rising order, on up to workers_available()
 * threads. The caller is one of them. Returns when all calls have.
 */
void workers_run(size_t count, void (*work)(void *context, size_t index), void *context);

#define NO_THREAD_MESSAGE "cannot start a thread. Raise `ulimit -u`."

/* Starts a thread that takes no asynchronous signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context);

void mutex_unlock_scoped(pthread_mutex_t **mutex);
/* Holds the mutex until the end of the block. */
#define LOCK(mutex)                        \
	UNUSED SCOPED(mutex_unlock_scoped) \
	pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))

/* First in, first out, without a bound. A zero-filled queue is empty and open. */
struct queue {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	VECTOR(void *) items;
	size_t taken;
	bool closed;
};

void queue_put(struct queue *queue, void *item);
/* Waits for an item. NULL once the queue is closed and empty. */
void *queue_take(struct queue *queue);
/* The next item if one is there, or NULL. For a queue that one thread takes from. */
void *queue_poll(struct queue *queue);
void queue_close(struct queue *queue);
void queue_free(struct queue *queue);
