/* One page with its style, its script and its data inside. web/model.js describes the data. */
#include "analysis/call_times.h"
#include "base/text.h"
#include "export/formats.h"
#include "profile/shape.h"
#include "render/annotation_text.h"
#include "render/json.h"

/* Time is cut into so many slices, or fewer if that would leave more than so many entries. */
#define MOST_SLICES 512
#define MOST_CALLS 2000
#define MOST_ENTRIES 600000
#define MOST_LISTINGS 40
#define MOST_LISTED_LINES 30000
#define LEAST_LISTED_SHARE 0.002

struct listing {
	const struct location *location; /* any of its own */
	u32 function, input;
	u64 period;
	struct annotation annotation;
	u32 first_line; /* among those of all listings, from 1; 0 if it is not in the page */
};

/* The samples that are alike in all that the page tells apart. */
struct entry {
	u32 slice, thread, node, line;
	u64 samples, period;
};

struct page {
	struct digest *digest;
	const struct export_options *options;
	struct output data, packed;
	struct json json;
	VECTOR(struct listing) listings;
	struct pair_map listing_numbers; /* by symbol, and by build and address */
	VECTOR(struct entry) entries;
	u32 slices;
	u64 duration;
};

static void print_packed(struct page *page, const char *key)
{
	json_ascii(&page->json, key, output_string(&page->packed), page->packed.length);
	output_free(&page->packed);
}

static void print_texts(struct json *json, const char *key, const text_vector *texts)
{
	json_begin_array(json, key);
	vector_foreach(text, texts)
		json_text(json, NULL, *text);
	json_end_array(json);
}

/* Recordings of one build share a function's listing. */
static struct listing *listing_for(struct page *page, const struct digest_sample *sample)
{
	const struct digest *digest = page->digest;
	const struct location *location = sample->location;
	u64 number = location && location->symbol ?
			     pair_map_get(&page->listing_numbers, KEY(location), 0).number :
			     0;

	if (!number && location && location->symbol) {
		u32 input = digest->threads.items[sample->thread].input, node = sample->node;
		u64 build = location->dso->id.size ?
				    hash_bytes(&location->dso->id, sizeof(location->dso->id),
					       digest->inputs.items[input].is_base) :
				    KEY(location->dso);

		while (digest_function_at(digest, node)->inlined)
			node = digest->nodes.items[node].parent;
		number = pair_map_get(&page->listing_numbers, build, location->symbol->start + 1)
				 .number;
		if (!number) {
			vector_add(&page->listings,
				   (struct listing){
					   location,
					   digest->frames.items[digest->nodes.items[node].frame]
						   .function,
					   input });
			pair_map_set(&page->listing_numbers, build, location->symbol->start + 1,
				     number = page->listings.count);
		}
		pair_map_set(&page->listing_numbers, KEY(location), 0, number);
	}
	return number ? &page->listings.items[number - 1] : NULL;
}

static void print_places(struct json *json, const struct annotation *annotation)
{
	SCOPED(pair_map_free) struct pair_map numbers = { 0 };
	SCOPED(text_vector_free) text_vector places = { 0 };

	json_begin_array(json, "placeOf");
	vector_foreach(line, &annotation->lines) {
		u64 file = line->file ? hash_bytes(line->file, strlen(line->file), 0) : 0,
		    number = pair_map_get(&numbers, file, line->number).number;

		if (!number && line->file && line->number) {
			vector_add(&places,
				   format_text("%s:%u", text_basename(line->file), line->number));
			pair_map_set(&numbers, file, line->number, number = places.count);
		}
		json_signed(json, NULL, (s64)number - 1);
	}
	json_end_array(json);
	print_texts(json, "places", &places);
}

static void print_listing(struct json *json, const struct listing *listing)
{
	const struct annotation *annotation = &listing->annotation;
	const struct annotation_style style = { .line_numbers = true,
						.offset_level = OFFSETS_OF_TARGETS };
	AUTO_OUTPUT struct output text = { 0 };

	json_begin_object(json, NULL);
	json_unsigned(json, "fn", listing->function);
	json_unsigned(json, "input", listing->input);
	json_unsigned(json, "first", listing->first_line);
	print_texts(json, "notes", &annotation->notes);
	json_begin_array(json, "lines");
	vector_foreach(line, &annotation->lines) {
		text.length = 0;
		output_char(&text, "isf"[line->kind]);
		annotation_print_margin(&text, annotation, &style, line);
		annotation_print_body(&text, annotation, &style, line);
		json_text(json, NULL, output_string(&text));
	}
	json_end_array(json);
	print_places(json, annotation);
	json_end_object(json);
}

static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = *(struct listing *const *)left,
			     *b = *(struct listing *const *)right;

	return COMPARE(b->period, a->period) ?: COMPARE(a, b);
}

static void print_listings(struct page *page)
{
	AUTO_VECTOR(struct listing *) hottest = { 0 };
	u64 total = 0;
	u32 lines = 1;

	vector_foreach(sample, &page->digest->samples) {
		struct listing *listing = listing_for(page, sample);

		total += sample->period;
		if (listing)
			listing->period += sample->period;
	}
	vector_foreach(listing, &page->listings)
		if ((double)listing->period >= LEAST_LISTED_SHARE * (double)total)
			vector_add(&hottest, listing);
	vector_sort(&hottest, compare_listings);
	for (size_t i = 0; i < MIN(hottest.count, MOST_LISTINGS); i++) {
		struct listing *listing = hottest.items[i];
		const struct digest_input *input = &page->digest->inputs.items[listing->input];
		struct error *error =
			annotation_make_at(&listing->annotation, input->profile, input->catalog,
					   listing->location, page->options->annotating);

		if (error)
			vector_add(&listing->annotation.notes, copy_text(error->message));
		error_free(error);
		if (lines + listing->annotation.lines.count > MOST_LISTED_LINES)
			continue;
		listing->first_line = lines;
		print_listing(&page->json, listing);
		lines += (u32)listing->annotation.lines.count + 1;
	}
}

static u32 line_of(struct page *page, const struct digest_sample *sample)
{
	const struct listing *listing =
		page->options->annotating ? listing_for(page, sample) : NULL;
	const struct site *site =
		listing && listing->first_line && listing->annotation.binary ?
			binary_site(listing->annotation.binary, listing->location->address) :
			NULL;
	const struct location *own = sample->location;
	u32 line = NO_LINE;

	/* Another recording may have had the kernel elsewhere, and a pprof file has no offsets. */
	if (site)
		line = annotation_line_at(
			&listing->annotation,
			site_function(site)->start +
				(own->symbol->end ? own->offset :
						    site->offset + own->address - site->address));
	return line == NO_LINE ? 0 : listing->first_line + line;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->thread, b->thread)	   ?:
		       COMPARE(a->slice, b->slice) ?:
		       COMPARE(a->node, b->node)   ?:
						     COMPARE(a->line, b->line);
}

static void merge_entries(struct page *page)
{
	size_t kept = 0;

	vector_sort(&page->entries, compare_entries);
	vector_foreach(entry, &page->entries) {
		if (!kept || compare_entries(entry, &page->entries.items[kept - 1])) {
			page->entries.items[kept++] = *entry;
			continue;
		}
		page->entries.items[kept - 1].samples += entry->samples;
		page->entries.items[kept - 1].period += entry->period;
	}
	page->entries.count = kept;
}

static u64 common_divisor(u64 a, u64 b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* Wall-clock time is spread over the slices that lead up to its sample. */
static void add_entries(struct page *page, const struct digest_sample *sample)
{
	double width = (double)MAX(page->duration, 1) / page->slices;
	struct entry entry = { (u32)MIN((double)sample->time / width, page->slices - 1),
			       sample->thread, sample->node, line_of(page, sample),
			       sample->samples };

	for (u64 left = sample->period, end = sample->time; left || entry.samples; entry.slice--) {
		u64 start = MIN((u64)(entry.slice * width), end);

		entry.period =
			page->digest->has_states && entry.slice ? MIN(left, end - start) : left;
		vector_add(&page->entries, entry);
		left -= entry.period;
		end = start;
		entry.samples = 0;
	}
}

static void print_entries(struct page *page)
{
	struct output *out = &page->packed;
	struct entry last = { 0 };
	u64 unit = 0;

	vector_foreach(input, &page->digest->inputs)
		page->duration = MAX(page->duration, input->end - input->start);
	page->slices = page->duration ? MOST_SLICES : 1;
	vector_foreach(sample, &page->digest->samples) {
		add_entries(page, sample);
	}
	vector_foreach(entry, &page->entries)
		unit = common_divisor(entry->period, unit);
	for (merge_entries(page); page->entries.count > MOST_ENTRIES && page->slices > 1;
	     page->slices /= 2, merge_entries(page))
		vector_foreach(entry, &page->entries)
			entry->slice /= 2;
	unit = MAX(unit, 1);
	json_unsigned(&page->json, "duration", page->duration);
	json_unsigned(&page->json, "slices", page->slices);
	json_unsigned(&page->json, "unit", unit);
	json_unsigned(&page->json, "entryCount", page->entries.count);
	vector_foreach(entry, &page->entries) {
		bool moves = entry->thread != last.thread || entry->slice != last.slice,
		     single = entry->samples == 1 && entry->period == unit;

		output_packed(out, (u64)(entry->node - (moves ? 0 : last.node)) << 2 |
					   (u64)moves << 1 | single);
		if (moves)
			output_packed(out, (u64)entry->thread * page->slices + entry->slice);
		output_packed(out, entry->line);
		if (!single) {
			output_packed(out, entry->samples);
			output_packed(out, entry->period / unit);
		}
		last = *entry;
	}
	print_packed(page, "entries");
}

static void print_tables(struct page *page)
{
	const struct digest *digest = page->digest;
	struct json *json = &page->json;

	json_begin_array(json, "inputs");
	vector_foreach(input, &digest->inputs) {
		json_begin_object(json, NULL);
		json_text(json, "path", text_basename(input->path));
		json_bool(json, "base", input->is_base);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "threads");
	vector_foreach(thread, &digest->threads) {
		json_begin_object(json, NULL);
		json_text(json, "name", thread->name);
		json_text(json, "process", thread->process_name);
		json_signed(json, "pid", thread->pid);
		json_signed(json, "tid", thread->tid);
		json_unsigned(json, "input", thread->input);
		json_unsigned(json, "state", digest->has_states ? thread->state : STATE_RUNNING);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "functions");
	vector_foreach(function, &digest->functions) {
		json_begin_array(json, NULL);
		json_text(json, NULL, function->name);
		json_text(json, NULL, function->object);
		json_unsigned(json, NULL, function->kind);
		json_bool(json, NULL, function->inlined);
		json_end_array(json);
	}
	json_end_array(json);
	json_unsigned(json, "nodeCount", digest->nodes.count);
	for (u32 node = 0; node < digest->nodes.count; node++) {
		output_packed(&page->packed, (u32)(node - digest->nodes.items[node].parent));
		output_packed(&page->packed,
			      digest->frames.items[digest->nodes.items[node].frame].function);
	}
	print_packed(page, "nodes");
}

/* For each slice of the page, the most that the heap held in it. Empty unless there is one curve.
 */
static void print_heap(struct page *page)
{
	const struct digest_input *input = page->digest->inputs.items;
	const struct heap_curve *curve = &input->profile->counts.heap;
	bool has_curve = page->digest->inputs.count == 1 && curve->step && curve->bytes.count;
	double start = (double)input->start - (double)curve->start,
	       width = (double)page->duration / page->slices;

	json_begin_array(&page->json, "heap");
	for (u32 slice = 0; has_curve && slice < page->slices; slice++) {
		double from = (start + slice * width) / (double)curve->step,
		       to = from + width / (double)curve->step;
		u64 most = 0;

		for (size_t i = (size_t)MIN(MAX(from, 0), (double)curve->bytes.count);
		     i < curve->bytes.count && (double)i <= to; i++)
			most = MAX(most, curve->bytes.items[i]);
		json_unsigned(&page->json, NULL, most);
	}
	json_end_array(&page->json);
}

/* The slowest of the marked calls. */
static void print_calls(struct page *page)
{
	const struct digest_input *input = page->digest->inputs.items;
	SCOPED(call_times_free) struct call_times times;
	struct json *json = &page->json;
	size_t shown = 0;

	call_times_make(&times, &input->profile->counts.calls, input->profile->options.filter);
	json_text(json, "callName", times.name ?: "");
	json_unsigned(json, "callCount", times.calls.count);
	json_begin_array(json, "calls");
	for (size_t i = times.calls.count;
	     page->digest->inputs.count == 1 && i-- && shown < MOST_CALLS;) {
		const struct marked_call *call = &times.calls.items[i];

		if (call->end < input->start || call->start > input->end)
			continue;
		json_begin_array(json, NULL);
		json_signed(json, NULL, call->tid);
		json_signed(json, NULL, (s64)(call->start - input->start));
		json_unsigned(json, NULL, marked_call_length(call));
		json_end_array(json);
		shown++;
	}
	json_end_array(json);
}

static void print_data(struct page *page)
{
	struct json *json = &page->json;

	json_begin_object(json, NULL);
	json_text(json, "title", page->options->title);
	json_text(json, "event", page->digest->event_name);
	json_bool(json, "countsTime", page->digest->counts_time);
	json_bool(json, "countsBytes", text_equal(page->digest->unit, "bytes"));
	json_bool(json, "hasStates", page->digest->has_states);
	json_bool(json, "inlinedHaveSelf", page->digest->readable & READABLE_INLINED);
	json_bool(json, "hasCode", page->options->annotating);
	print_texts(json, "notes", page->options->notes);
	json_begin_array(json, "listings");
	if (page->options->annotating)
		print_listings(page);
	json_end_array(json);
	print_tables(page);
	print_entries(page);
	print_heap(page);
	print_calls(page);
	json_end_object(json);
	json_free(json);
}

static void print_data_element(struct output *out, const char *id, struct digest *digest,
			       const struct export_options *options)
{
	struct page page = { digest, options, .json.out = &page.data };

	print_data(&page);
	output_printf(out, "<script id=\"%s\" type=\"application/json\">\n", id);
	output_embedded_json(out, output_string(&page.data));
	output_text(out, "\n</script>\n");
	vector_foreach(listing, &page.listings)
		annotation_free(&listing->annotation);
	vector_free(&page.listings);
	vector_free(&page.entries);
	pair_map_free(&page.listing_numbers);
	output_free(&page.data);
}

void export_html(struct output *out, struct digest *digest, const struct export_options *options)
{
	output_printf(out, "%s<style>\n%s</style>\n", page_html, page_style);
	print_data_element(out, "data", digest, options);
	if (options->raw)
		print_data_element(out, "raw-data", options->raw, options);
	output_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", page_script);
}
