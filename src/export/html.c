/* One page with its style, its script and its data inside. web/model.js describes the data. */
#include "analysis/call_times.h"
#include "base/text.h"
#include "base/workers.h"
#include "export/formats.h"
#include "export/page_entries.h"
#include "profile/shape.h"
#include "render/annotation_text.h"
#include "render/json.h"

#define MOST_CALLS 2000
#define MOST_LISTINGS 40
#define MOST_LISTED_LINES 30000
#define LEAST_LISTED_SHARE 0.002

struct listing {
	const struct location *location; /* any of its own */
	u32 function, input;
	u64 period;
	const struct annotation *annotation;
	const struct site
		*site; /* of the location, in the binary that has been annotated; or NULL */
	u32 first_line; /* among those of all listings, from 1; 0 if it is not in the page */
};

struct page {
	struct digest *digest;
	const struct export_options *options;
	struct output data;
	struct json json;
	VECTOR(struct listing) listings;
	struct pair_map listing_numbers; /* by build and address */
	u32 *lines; /* by place; at first, the number of its listing */
	u32 line_count;
	struct page_time time;
	u8 gap[2 * CACHE_LINE]; /* another thread works on the next */
};

static void print_texts(struct json *json, const char *key, const text_vector *texts)
{
	json_begin_array(json, key);
	vector_foreach(text, texts)
		json_text(json, NULL, *text);
	json_end_array(json);
}

/* Recordings of one build share a function's listing. */
static u32 listing_number(struct page *page, const struct digest_place *place)
{
	const struct digest *digest = page->digest;
	const struct location *location = place->location;

	if (!location || !location->symbol)
		return 0;

	const struct build_id *id = &location->dso->id;
	u64 build = id->size ? hash_bytes(id, sizeof(*id),
					  digest->inputs.items[place->input].is_base) :
			       KEY(location->dso),
	    number = pair_map_get(&page->listing_numbers, build, location->symbol->start).number;
	u32 node = place->node;

	if (number)
		return (u32)number;
	while (digest_function_at(digest, node)->inlined)
		node = digest->nodes.items[node].parent;
	vector_add(&page->listings,
		   (struct listing){ location,
				     digest->frames.items[digest->nodes.items[node].frame].function,
				     place->input });
	pair_map_set(&page->listing_numbers, build, location->symbol->start, page->listings.count);
	return (u32)page->listings.count;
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
	const struct annotation *annotation = listing->annotation;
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

static void weigh_listings(void *pages, size_t index)
{
	struct page *page = (struct page *)pages + index;
	const struct digest *digest = page->digest;

	page->lines = NEW_ARRAY(u32, digest->places.count);
	for (size_t i = 0; page->options->annotating && i < digest->places.count; i++) {
		page->lines[i] = listing_number(page, &digest->places.items[i]);
		if (page->lines[i])
			vector_at(&page->listings, page->lines[i] - 1)->period +=
				digest->places.items[i].period;
	}
}

/* `made` has them by symbol and binary, for both sets of data. */
static const struct annotation *annotate(const struct page *page, const struct listing *listing,
					 struct pair_map *made)
{
	const struct digest_input *input = &page->digest->inputs.items[listing->input];
	const struct location *location = listing->location;
	struct annotation *annotation =
		pair_map_get(made, KEY(location->symbol), KEY(location->dso)).pointer;

	if (annotation)
		return annotation;
	annotation = NEW(struct annotation);
	pair_map_set_pointer(made, KEY(location->symbol), KEY(location->dso), annotation);

	struct error *error = annotation_make_at(annotation, input->profile, input->catalog,
						 location, page->options->annotating);
	if (error)
		vector_add(&annotation->notes, copy_text(error->message));
	error_free(error);
	return annotation;
}

static void print_listings(struct page *page, struct pair_map *annotations)
{
	AUTO_VECTOR(struct listing *) hottest = { 0 };
	u64 total = 0;

	vector_foreach(thread, &page->digest->threads)
		total += thread->period;
	vector_foreach(listing, &page->listings)
		if ((double)listing->period >= LEAST_LISTED_SHARE * (double)total)
			vector_add(&hottest, listing);
	vector_sort(&hottest, compare_listings);
	page->line_count = 1;
	json_begin_array(&page->json, "listings");
	for (size_t i = 0; i < MIN(hottest.count, MOST_LISTINGS); i++) {
		struct listing *listing = hottest.items[i];
		const struct annotation *annotation = annotate(page, listing, annotations);

		if (page->line_count + annotation->lines.count > MOST_LISTED_LINES)
			continue;
		listing->annotation = annotation;
		listing->first_line = page->line_count;
		if (annotation->binary)
			listing->site = binary_site(annotation->binary, listing->location->address);
		print_listing(&page->json, listing);
		page->line_count += (u32)annotation->lines.count + 1;
	}
	json_end_array(&page->json);
}

static u32 line_of(const struct listing *listing, const struct location *own)
{
	const struct site *site = listing->site;
	u32 line = NO_LINE;

	/* Another recording may have had the kernel elsewhere, and a pprof file has no offsets. */
	if (site)
		line = annotation_line_at(
			listing->annotation,
			site_function(site)->start +
				(own->symbol->end ? own->offset :
						    site->offset + own->address - site->address));
	return line == NO_LINE ? 0 : listing->first_line + line;
}

static void print_tables(struct page *page)
{
	const struct digest *digest = page->digest;
	struct json *json = &page->json;
	AUTO_OUTPUT struct output packed = { 0 };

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
		output_packed(&packed, (u32)(node - digest->nodes.items[node].parent));
		output_packed(&packed,
			      digest->frames.items[digest->nodes.items[node].frame].function);
	}
	json_packed(json, "nodes", &packed);
}

/* For each slice of the page, the most that the heap held in it. Empty unless there is one curve.
 */
static void print_heap(struct page *page)
{
	const struct digest_input *input = page->digest->inputs.items;
	const struct heap_curve *curve = &input->profile->counts.heap;
	bool has_curve = page->digest->inputs.count == 1 && curve->step && curve->bytes.count;
	double start = (double)input->start - (double)curve->start,
	       width = (double)page->time.duration / page->time.slices;

	json_begin_array(&page->json, "heap");
	for (u32 slice = 0; has_curve && slice < page->time.slices; slice++) {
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

static void print_start(struct page *page)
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
}

static void print_rest(void *pages, size_t index)
{
	struct page *page = (struct page *)pages + index;

	for (size_t i = 0; i < page->digest->places.count; i++)
		if (page->lines[i])
			page->lines[i] = line_of(vector_at(&page->listings, page->lines[i] - 1),
						 page->digest->places.items[i].location);
	print_tables(page);
	page->time = page_entries_print(&page->json, page->digest, page->lines, page->line_count);
	print_heap(page);
	print_calls(page);
	json_end_object(&page->json);
}

static void page_free(struct page *page)
{
	json_free(&page->json);
	vector_free(&page->listings);
	pair_map_free(&page->listing_numbers);
	free(page->lines);
	output_free(&page->data);
}

void export_html(struct output *out, struct digest *digest, const struct export_options *options)
{
	struct page pages[] = { { digest, options, .json.out = &pages[0].data },
				{ options->raw, options, .json.out = &pages[1].data } };
	SCOPED(pair_map_free) struct pair_map annotations = { 0 };
	size_t count = options->raw ? 2 : 1;

	workers_run(count, weigh_listings, pages);
	/* A binary is for one thread at a time. */
	for (size_t i = 0; i < count; i++) {
		print_start(&pages[i]);
		print_listings(&pages[i], &annotations);
	}
	workers_run(count, print_rest, pages);
	output_printf(out, "%s<style>\n%s</style>\n", page_html, page_style);
	for (size_t i = 0; i < count; i++) {
		output_printf(out, "<script id=\"%s\" type=\"application/json\">\n",
			      i ? "raw-data" : "data");
		output_embedded_json(out, output_string(&pages[i].data));
		output_text(out, "\n</script>\n");
		page_free(&pages[i]);
	}
	output_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", page_script);
	pair_map_foreach(slot, &annotations) {
		annotation_free(slot->value.pointer);
		free(slot->value.pointer);
	}
}
