#include "base/handoff.h"

#include "base/workers.h"

#define WORTH_WAKING 4

static void swap_contents(struct output *full, struct output *empty)
{
	char *data = empty->data;
	size_t capacity = empty->capacity;

	empty->data = full->data;
	empty->capacity = full->capacity;
	empty->length = full->length;
	full->data = data;
	full->capacity = capacity;
	full->length = 0;
}

bool handoff_send(struct handoff *handoff, struct output *buffer)
{
	LOCK(&handoff->mutex);

	while (handoff->sent - handoff->received == HANDOFF_DEPTH && !handoff->closed)
		pthread_cond_wait(&handoff->changed, &handoff->mutex);
	if (handoff->closed)
		return false;
	swap_contents(buffer, &handoff->buffers[handoff->sent++ % HANDOFF_DEPTH]);
	if (handoff->sent - handoff->received >= WORTH_WAKING)
		pthread_cond_signal(&handoff->changed);
	return true;
}

bool handoff_receive(struct handoff *handoff, struct output *buffer)
{
	LOCK(&handoff->mutex);

	while (handoff->sent == handoff->received && !handoff->closed)
		pthread_cond_wait(&handoff->changed, &handoff->mutex);
	if (handoff->sent == handoff->received)
		return false;
	swap_contents(&handoff->buffers[handoff->received++ % HANDOFF_DEPTH], buffer);
	if (handoff->sent - handoff->received <= HANDOFF_DEPTH - WORTH_WAKING)
		pthread_cond_signal(&handoff->changed);
	return true;
}

void handoff_close(struct handoff *handoff)
{
	LOCK(&handoff->mutex);

	handoff->closed = true;
	pthread_cond_broadcast(&handoff->changed);
}

void handoff_free(struct handoff *handoff)
{
	for (size_t i = 0; i < HANDOFF_DEPTH; i++)
		output_free(&handoff->buffers[i]);
}
