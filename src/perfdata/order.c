#include "perfdata/order.h"

struct held_block {
	struct block block;
	size_t users;
};

struct waiting {
	u64 time;
	const struct record *record;
	struct held_block *holder;
};

typedef VECTOR(struct waiting) waiting_vector;

struct order {
	const struct header *header;
	record_visitor *visit;
	void *context;
	waiting_vector waiting, spare;
	u64 newest, release_up_to, released;
	u64 late;
};

struct order *order_new(const struct header *header, record_visitor *visit, void *context)
{
	struct order *order = NEW(struct order);

	order->header = header;
	order->visit = visit;
	order->context = context;
	return order;
}

static void let_go(struct held_block *holder)
{
	if (--holder->users)
		return;
	free((void *)holder->block.data);
	free(holder);
}

void order_free(struct order *order)
{
	if (!order)
		return;
	vector_foreach(entry, &order->waiting)
		let_go(entry->holder);
	vector_free(&order->waiting);
	vector_free(&order->spare);
	free(order);
}

static size_t run_end(const struct waiting *entries, size_t start, size_t count)
{
	size_t end = start + 1;

	while (end < count && entries[end - 1].time <= entries[end].time)
		end++;
	return MIN(end, count);
}

/* Each ring's records are already in order, so merging neighbouring runs takes few passes. */
static void sort_waiting(struct order *order)
{
	size_t count = order->waiting.count;

	vector_reserve(&order->spare, count);
	order->spare.count = count;
	while (run_end(order->waiting.items, 0, count) < count) {
		const struct waiting *from = order->waiting.items;
		struct waiting *to = order->spare.items;

		for (size_t start = 0, end; start < count; start = end) {
			size_t middle = run_end(from, start, count), left = start, right = middle;

			end = run_end(from, middle, count);
			while (left < middle || right < end)
				*to++ = right == end || (left < middle &&
							 from[left].time <= from[right].time) ?
						from[left++] :
						from[right++];
		}
		waiting_vector merged = order->spare;
		order->spare = order->waiting;
		order->waiting = merged;
	}
}

static struct error *release(struct order *order, u64 limit)
{
	struct error *error = NULL;
	size_t done = 0;

	sort_waiting(order);
	while (!error && done < order->waiting.count && order->waiting.items[done].time <= limit) {
		const struct waiting *entry = &order->waiting.items[done++];

		order->late += entry->time < order->released;
		order->released = MAX(order->released, entry->time);
		error = order->visit(order->context, entry->record,
				     block_offset(&entry->holder->block, entry->record));
		let_go(entry->holder);
	}
	vector_drop_front(&order->waiting, done);
	return error;
}

static struct error *add_record(struct order *order, struct held_block *holder,
				const struct record *record)
{
	u64 time = record->type == RECORD_CONDENSED ? record_word(record, 0) :
						      record_time(order->header, record);

	if (time) {
		holder->users++;
		order->newest = MAX(order->newest, time);
		vector_add(&order->waiting, (struct waiting){ time, record, holder });
		return NULL;
	}
	if (record->type == RECORD_FINISHED_ROUND) {
		TRY(release(order, order->release_up_to));
		order->release_up_to = order->newest;
	}
	return order->visit(order->context, record, block_offset(&holder->block, record));
}

struct error *order_take(struct order *order, const struct block *block)
{
	struct held_block *holder = NEW(struct held_block);
	struct error *error = NULL;

	*holder = (struct held_block){ *block, 1 };
	block_foreach(record, &holder->block)
		if ((error = add_record(order, holder, record)))
			break;
	let_go(holder);
	return error;
}

struct error *order_add(struct order *order, const struct block *block)
{
	struct block copy = *block;

	copy.data = copy_bytes(block->data, block->size);
	return order_take(order, &copy);
}

struct error *order_finish(struct order *order)
{
	return release(order, ~0ULL);
}

u64 order_late_count(const struct order *order)
{
	return order->late;
}
