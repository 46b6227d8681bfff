#include "store/sender.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/workers.h"
#include "store/upkeep.h"
#include "store/upload.h"

#include <semaphore.h>
#include <unistd.h>

#define REQUEST_SECONDS 30
#define FIRST_PAUSE (250 * NS_PER_MS)
#define LONGEST_PAUSE (60 * NS_PER_SECOND)
#define LONGEST_LAST_PAUSE NS_PER_SECOND
#define CHECK_US 10000

struct sender {
	struct store_address address;
	const struct spool *spool;
	struct notices *notices;
	struct known_ids known;
	pthread_t thread;
	sem_t woken;
	atomic_bool is_ending, gives_up, has_ended;
};

static struct error *send_one(struct sender *sender, struct store *store, const char *name)
{
	SCOPED(spooled_release) struct spooled spooled;

	if (!spool_take(sender->spool, name, &spooled))
		return NULL;

	struct error *error = upload_batch(store, spooled.text ?: "", &sender->known);
	if (!error)
		spool_remove(sender->spool, &spooled);
	if (!error || error->number != BATCH_DAMAGED)
		return error;
	notice(sender->notices, "Warning: %s cannot be sent: %s. It is set aside as *.damaged.",
	       spooled.path, error->message);
	spool_set_aside(&spooled);
	error_free(error);
	return NULL;
}

static struct error *send_all(struct sender *sender)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	SCOPED(store_close) struct store store = { 0 };

	spool_list(sender->spool, &names);
	if (!names.count)
		return NULL;
	TRY(store_open(&store, &sender->address, STORE_CREATE));
	vector_foreach(name, &names)
		if (!sender->gives_up)
			TRY(send_one(sender, &store, *name));

	struct error *untrimmed = store_trim_if_due(&store);
	if (untrimmed)
		notice(sender->notices, "Warning: old profiles were not removed: %s",
		       untrimmed->message);
	error_free(untrimmed);
	return NULL;
}

/* For a random part of the time, so that the agents of a fleet do not all come back at once. */
static void back_off(struct sender *sender, u64 pause)
{
	u64 end = clock_now() + pause / 2 + hash_pair(clock_now(), (u64)getpid()) % (pause / 2);
	struct timespec until = timespec_of(end);
	bool was_ending = sender->is_ending;

	while (!sender->gives_up && sender->is_ending == was_ending &&
	       !sem_clockwait(&sender->woken, CLOCK_MONOTONIC, &until))
		;
}

static void *work(void *context)
{
	struct sender *sender = context;

	for (u64 pause = 0; !sender->gives_up;) {
		bool is_last = sender->is_ending;
		struct error *error = send_all(sender);

		if (error && !pause && !sender->gives_up)
			notice(sender->notices, "Warning: %s\nProfiles wait in %s until then.",
			       error->message, sender->spool->directory);
		if (!error && pause)
			notice(sender->notices, "Note: the store takes profiles again.");
		pause = error ? MIN(MAX(2 * pause, FIRST_PAUSE),
				    is_last ? LONGEST_LAST_PAUSE : LONGEST_PAUSE) :
				0;
		error_free(error);
		if (pause)
			back_off(sender, !is_last && sender->is_ending ? FIRST_PAUSE : pause);
		else if (is_last)
			break;
		else if (!sender->is_ending)
			sem_wait(&sender->woken);
	}
	sender->has_ended = true;
	return NULL;
}

struct error *sender_start(const struct store_address *address, const struct spool *spool,
			   struct notices *notices, struct sender **result)
{
	struct sender *sender = NEW(struct sender);

	*sender = (struct sender){ *address, spool, notices };
	sender->address.gives_up = &sender->gives_up;
	sender->address.patience = REQUEST_SECONDS;
	sem_init(&sender->woken, 0, 0);
	if (!thread_start(&sender->thread, work, sender)) {
		free(sender);
		return error_new(NO_THREAD_MESSAGE);
	}
	*result = sender;
	return NULL;
}

void sender_wake(struct sender *sender)
{
	sem_post(&sender->woken);
}

void sender_finish(struct sender *sender, u64 patience, const struct signal_watch *signals)
{
	SCOPED(text_vector_free) text_vector left = { 0 };
	u64 end = clock_now() + patience;

	sender->is_ending = true;
	sender_wake(sender);
	while (!sender->has_ended && clock_now() < end && !signal_watch_stop(signals))
		usleep(CHECK_US);
	sender->gives_up = true;
	sender_wake(sender);
	pthread_join(sender->thread, NULL);
	spool_list(sender->spool, &left);
	if (left.count)
		notice(sender->notices,
		       "Note: %zu profile%s still in %s. The next agent for this store sends what "
		       "is "
		       "there.",
		       left.count, left.count > 1 ? "s are" : " is", sender->spool->directory);
	pair_map_free(&sender->known.ids);
	free(sender);
}
