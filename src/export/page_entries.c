#include "export/page_entries.h"

#include "base/keyed.h"
#include "export/formats.h"

/* Time is cut into so many slices, or fewer if that would leave more than so many entries. */
#define MOST_SLICES 512
#define MOST_ENTRIES 600000
#define USUAL_DIGITS 8
#define PREFETCH_DISTANCE 16

/* The samples that are alike in all that the page tells apart. */
struct entry {
	u32 thread, node, samples;
	u16 slice, line;
	u64 period;
};

typedef VECTOR(struct entry) entry_vector;

static bool is_in_one_cell(const struct entry *a, const struct entry *b)
{
	return a->thread == b->thread && a->slice == b->slice;
}

/* The entries of one slice, as they are merged. */
struct merger {
	entry_vector *entries;
	size_t kept;
	entry_vector slice;
	keyed_vector order;
	size_t *end_by_line;
};

static void merge_slice(struct merger *merger)
{
	size_t start = 0; /* of those with the key at hand */

	keyed_sort(&merger->order);
	vector_foreach(each, &merger->order) {
		const struct entry *entry = vector_at(&merger->slice, each->value);
		size_t *end = &merger->end_by_line[entry->line];

		if (each == merger->order.items || each->key != each[-1].key)
			start = merger->kept;
		if (*end > start) {
			vector_at(merger->entries, *end - 1)->samples += entry->samples;
			vector_at(merger->entries, *end - 1)->period += entry->period;
		} else {
			*vector_at(merger->entries, merger->kept++) = *entry;
			*end = merger->kept;
		}
	}
	merger->slice.count = merger->order.count = 0;
}

/* They are in the order of their slices. */
static void merge_entries(entry_vector *entries, const struct digest *digest, u32 line_count)
{
	struct merger merger = { entries, .end_by_line = NEW_ARRAY(size_t, line_count) };

	vector_foreach(entry, entries) {
		if (merger.slice.count && entry->slice != merger.slice.items->slice)
			merge_slice(&merger);
		vector_add(&merger.order,
			   (struct keyed){ entry->thread * digest->nodes.count + entry->node,
					   merger.slice.count });
		vector_add(&merger.slice, *entry);
	}
	merge_slice(&merger);
	entries->count = merger.kept;
	vector_free(&merger.slice);
	vector_free(&merger.order);
	free(merger.end_by_line);
}

static void sort_by_slice(entry_vector *entries)
{
	SCOPED(free_scoped) keyed_vector order = { 0 };
	AUTO_FREE struct entry *unsorted =
		copy_bytes(entries->items, entries->count * sizeof(*unsorted));

	vector_reserve(&order, entries->count);
	for (size_t i = 0; i < entries->count; i++)
		vector_add(&order, (struct keyed){ unsorted[i].slice, i });
	keyed_sort(&order);
	for (size_t i = 0; i < entries->count; i++)
		entries->items[i] = unsorted[order.items[i].value];
}

static u64 common_divisor(u64 a, u64 b)
{
	return b == 1 ? 1 : b ? common_divisor(b, a % b) : a;
}

/* Wall-clock time is spread over the slices that lead up to its sample. */
static void spread(entry_vector *entries, struct entry entry, u64 end, double width)
{
	for (u64 left = entry.period; left || entry.samples; entry.slice--) {
		u64 start = MIN((u64)(entry.slice * width), end);

		entry.period = entry.slice ? MIN(left, end - start) : left;
		vector_add(entries, entry);
		left -= entry.period;
		end = start;
		entry.samples = 0;
	}
}

static void add_entries(entry_vector *entries, const struct digest *digest,
			const struct digest_input *input, const u32 *lines, struct page_time time)
{
	double width = (double)MAX(time.duration, 1) / time.slices;
	const struct timed_sample *end = input->moments->items + input->moments->count;

	vector_reserve(entries, entries->count + input->moments->count);
	vector_foreach(moment, input->moments) {
		const struct digest_sample *sample = digest_sample_at(digest, input, moment);
		u64 since = moment->time - MIN(input->start, moment->time);

		if (end - moment > 2L * PREFETCH_DISTANCE) {
			__builtin_prefetch(
				&input->samples.items[moment[2L * PREFETCH_DISTANCE].tally]);
			__builtin_prefetch(
				digest_sample_at(digest, input, moment + PREFETCH_DISTANCE));
		}
		if (!sample)
			continue;

		struct entry entry = { sample->thread,
				       sample->node,
				       1,
				       (u16)MIN((double)since / width, time.slices - 1),
				       (u16)lines[sample->place],
				       moment->period };
		if (digest->has_states)
			spread(entries, entry, since, width);
		else
			vector_add(entries, entry);
	}
}

static void print_packed(struct json *json, const entry_vector *entries, u32 slices, u64 unit)
{
	AUTO_OUTPUT struct output out = { 0 };
	struct entry last = { 0 };

	output_room(&out, entries->count * USUAL_DIGITS);
	vector_foreach(entry, entries) {
		bool moves = !is_in_one_cell(entry, &last),
		     single = entry->samples == 1 && entry->period == unit;

		output_packed(&out, (u64)(entry->node - (moves ? 0 : last.node)) << 2 |
					    (u64)moves << 1 | single);
		if (moves)
			output_packed(&out, (u64)entry->thread * slices + entry->slice);
		output_packed(&out, entry->line);
		if (!single) {
			output_packed(&out, entry->samples);
			output_packed(&out, entry->period / unit);
		}
		last = *entry;
	}
	json_packed(json, "entries", &out);
}

struct page_time page_entries_print(struct json *json, const struct digest *digest,
				    const u32 *lines, u32 line_count)
{
	SCOPED(free_scoped) entry_vector entries = { 0 };
	struct page_time time = { 0 };
	u64 unit = 0;

	vector_foreach(input, &digest->inputs)
		time.duration = MAX(time.duration, input->end - input->start);
	time.slices = time.duration ? MOST_SLICES : 1;
	vector_foreach(input, &digest->inputs)
		add_entries(&entries, digest, input, lines, time);
	if (digest->has_states || digest->inputs.count > 1)
		sort_by_slice(&entries);
	vector_foreach(entry, &entries)
		unit = entry->period == unit ? unit : common_divisor(entry->period, unit);
	for (merge_entries(&entries, digest, line_count);
	     entries.count > MOST_ENTRIES && time.slices > 1;
	     time.slices /= 2, merge_entries(&entries, digest, line_count))
		vector_foreach(entry, &entries)
			entry->slice /= 2;
	unit = MAX(unit, 1);
	json_unsigned(json, "duration", time.duration);
	json_unsigned(json, "slices", time.slices);
	json_unsigned(json, "unit", unit);
	json_unsigned(json, "entryCount", entries.count);
	print_packed(json, &entries, time.slices, unit);
	return time;
}
