/* Plays a recording record by record. Where it can, another thread reads and sorts ahead. */
#include "base/handoff.h"
#include "replay/recording.h"

#include <unistd.h>

#define BATCH_SIZE (128 * KIB)

struct player {
	struct recording *recording;
	bool in_time_order;
	record_visitor *visit;
	void *context;
	block_condenser *condense;
	void *condenser;
	pthread_t thread;

	/* The reading side, in cache lines of its own. */
	u8 gap[2 * CACHE_LINE];
	record_visitor *deliver;
	struct order *order;
	struct error *error;
	struct output batch; /* each record after its offset */
	struct handoff handoff;
};

static inline struct error *play_record(void *context, const struct record *record, u64 offset)
{
	const struct player *player = context;
	struct machine *machine = player->recording->machine;

	for (u64 time;
	     machine_has_logs(machine) &&
	     machine_advance(machine, record_time(player->recording->header, record), &time);)
		;
	if (record->type != PERF_RECORD_SAMPLE && record->type != RECORD_CONDENSED)
		machine_apply(machine, record);
	return player->visit(player->context, record, offset);
}

static struct error *read_block(void *context, const struct block *block)
{
	struct player *player = context;

	if (player->order)
		return order_add(player->order, block);
	block_foreach(record, block)
		TRY(player->deliver(player, record, block_offset(block, record)));
	return NULL;
}

static struct error *read_all(struct player *player, record_visitor *deliver)
{
	struct recording *recording = player->recording;

	player->deliver = deliver;
	if (player->in_time_order)
		player->order = order_new(recording->header, deliver, player);
	/* Output on the terminal is its own sign of progress. */
	struct error *error =
		recording_read_blocks(recording, !isatty(STDOUT_FILENO), read_block, player);
	if (player->order) {
		/* After damage too, so that everything before it is shown. */
		error = error_first(error, order_finish(player->order));
		recording->counts.late = order_late_count(player->order);
	}
	order_free(player->order);
	return error;
}

static struct error *send_if_full(struct player *player)
{
	if (player->batch.length < BATCH_SIZE || handoff_send(&player->handoff, &player->batch))
		return NULL;
	return error_new("nobody wants the rest");
}

static struct error *send_record(void *context, const struct record *record, u64 offset)
{
	struct player *player = context;

	output_bytes(&player->batch, &offset, sizeof(offset));
	output_bytes(&player->batch, record, record->size);
	return send_if_full(player);
}

static void *read_ahead(void *context)
{
	struct player *player = context;

	player->error = read_all(player, send_record);
	handoff_send(&player->handoff, &player->batch);
	handoff_close(&player->handoff);
	return NULL;
}

static struct error *play_batches(struct player *player)
{
	AUTO_OUTPUT struct output batch = { 0 };

	while (handoff_receive(&player->handoff, &batch)) {
		for (const char *at = batch.data; batch.length && at < batch.data + batch.length;) {
			const struct record *record = (const void *)(at + sizeof(u64));

			TRY(play_record(player, record, *(const raw_u64 *)at));
			at += sizeof(u64) + record->size;
		}
	}
	return NULL;
}

static bool start_reading(struct player *player, void *(*read)(void *))
{
	return header_is_final(player->recording->header) && workers_available() > 1 &&
	       thread_start(&player->thread, read, player);
}

static struct error *stop_reading(struct player *player, bool started, struct error *error)
{
	handoff_close(&player->handoff);
	if (started)
		pthread_join(player->thread, NULL);
	handoff_free(&player->handoff);
	output_free(&player->batch);
	return error_first(error, player->error);
}

struct error *recording_play(struct recording *recording, bool in_time_order, record_visitor *visit,
			     void *context)
{
	AUTO_FREE struct player *player = NEW(struct player);

	*player = (struct player){ recording, in_time_order, visit, context };
	recording_restart(recording);
	if (!start_reading(player, read_ahead))
		return read_all(player, play_record);
	return stop_reading(player, true, play_batches(player));
}

static struct error *order_batch(struct order *order, struct output *batch)
{
	struct block block = { (const u8 *)batch->data, batch->length };

	batch->length = 0;
	return block.size ? order_add(order, &block) : NULL;
}

static struct error *condense_block(void *context, const struct block *block)
{
	struct player *player = context;

	TRY(player->condense(player->condenser, block, &player->batch));
	if (player->order)
		return order_batch(player->order, &player->batch);
	return send_if_full(player);
}

static void *condense_all(void *context)
{
	struct player *player = context;

	player->error = recording_read_blocks(player->recording, !isatty(STDOUT_FILENO),
					      condense_block, player);
	handoff_send(&player->handoff, &player->batch);
	handoff_close(&player->handoff);
	return NULL;
}

struct error *recording_play_condensed(struct recording *recording, block_condenser *condense,
				       void *condenser, record_visitor *visit, void *context)
{
	AUTO_FREE struct player *player = NEW(struct player);
	struct order *order = order_new(recording->header, play_record, player);
	AUTO_OUTPUT struct output batch = { 0 };
	struct error *error = NULL;

	*player = (struct player){ recording, true, visit, context, condense, condenser };
	recording_restart(recording);
	recording->counts.only_totals = true;
	bool started = start_reading(player, condense_all);
	if (!started) {
		player->order = order;
		condense_all(player);
	}
	while (!error && handoff_receive(&player->handoff, &batch))
		error = order_batch(order, &batch);
	error = stop_reading(player, started, error ?: order_finish(order));
	recording->counts.late = order_late_count(order);
	order_free(order);
	return error;
}
