#include "base/text.h"
#include "cmd/input.h"
#include "cmd/record.h"
#include "kernel/tracefs.h"
#include "profile/trust.h"
#include "render/kernel_memory_text.h"

struct kmem_settings {
	struct record_settings record;
	struct input_settings input;
	struct filter_options filters;
	struct kernel_memory_options wanted;
	word_list listings;
	bool raw_addresses;
};

#define SETTINGS struct kmem_settings

static const struct option allocator_options[] = {
	FLAG(0, "slab", wanted.slabs, "the slab allocator (default)"),
	FLAG(0, "page", wanted.pages, "the page allocator"),
	{ 0 },
};

static const struct option options[] = {
	INCLUDE(input_options, input),
	{ OPTION_TABLE, .table = allocator_options },
	OPTION(SEQUENCE, 0, "caller", listings, NULL, "list the callers"),
	OPTION(SEQUENCE, 0, "alloc", listings, NULL, "list the objects, or the pages"),
	OPTION(SEQUENCE, 's', "sort", listings, "KEYS",
	       "sort that list by ptr, callsite, bytes, hit, pingpong, frag, page, order, migtype, "
	       "gfp"),
	OPTION(SEQUENCE, 'l', "line", listings, "N", "show only so many rows of that list"),
	FLAG(0, "live", wanted.only_live, "list only the pages that were not freed"),
	FLAG(0, "raw-ip", raw_addresses, "show callers by their addresses"),
	TEXT(0, "time", filters.time, "RANGE", "only this time: START,END in seconds"),
	INCLUDE(name_options, input),
	{ 0 },
};

static const struct option kmem_record_options[] = {
	INCLUDE(record_options, record),
	{ OPTION_TABLE, .table = allocator_options },
	{ 0 },
};

static struct error *choose_allocators(const struct invocation *invocation,
				       struct kernel_memory_options *wanted)
{
	const struct config_entry *usual = config_find(&invocation->config, "kmem.default");
	const char *name = usual ? usual->value ?: "" : "slab";

	if (wanted->slabs || wanted->pages)
		return NULL;
	wanted->slabs = !strcasecmp(name, "slab");
	wanted->pages = !strcasecmp(name, "page");
	return wanted->slabs || wanted->pages ? NULL :
						config_reject(usual, "it must be slab or page");
}

static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	struct sampling_settings *sampling = &settings->record.sampling;
	AUTO_OUTPUT struct output events = { 0 };
	AUTO_FREE char *tracefs = NULL;

	TRY(choose_allocators(invocation, &settings->wanted));
	TRY(tracefs_find(&invocation->host, &tracefs));
	if (settings->wanted.slabs)
		output_text(&events,
			    ",kmem:kmalloc,kmem:kfree,kmem:kmem_cache_alloc,kmem:kmem_cache_free");
	/* Before Linux 6.1. */
	if (settings->wanted.slabs && tracefs_id(tracefs, "kmem:kmalloc_node") >= 0)
		output_text(&events, ",kmem:kmalloc_node,kmem:kmem_cache_alloc_node");
	if (settings->wanted.pages)
		output_text(&events,
			    sampling->stacks || sampling->default_stacks ?
				    ",kmem:mm_page_alloc,kmem:mm_page_free" :
				    ",kmem:mm_page_alloc/call-graph=fp/,kmem:mm_page_free");
	return record_system_tracepoints(invocation, &settings->record, output_string(&events) + 1);
}

/* As in perf, -s and -l are for the list that was named last before them; and else for both. */
static struct error *parse_listings(const word_list *words, struct kernel_memory_style *style)
{
	struct memory_listing *const lists[] = { &style->by_caller, &style->by_place };
	const struct memory_listing *last = NULL;

	for (size_t i = 0; i < words->count; i += 2) {
		const char *name = words->items[i], *value = words->items[i + 1];

		if (!value) {
			lists[text_equal(name, "alloc")]->is_shown = true;
			last = lists[text_equal(name, "alloc")];
		}
		for (size_t which = 0; value && which < ARRAY_SIZE(lists); which++) {
			if (last && last != lists[which])
				continue;
			if (text_equal(name, "sort"))
				lists[which]->keys = value;
			else if (!text_to_int(value, &lists[which]->most_rows))
				return error_usage("-l takes a number, not '%s'", value);
		}
	}
	return NULL;
}

static struct error *sort(memory_row_vector *rows, const char *typed, bool has_pages)
{
	static const char *const names[MEMORY_KEYS] = { "ptr",	 "callsite", "bytes",
							"hit",	 "pingpong", "frag",
							"order", "migtype",  "gfp" };
	SCOPED(text_vector_free) text_vector words = { 0 };
	SCOPED(free_scoped) int_vector keys = { 0 };

	text_split(typed, ", ", &words);
	vector_foreach(word, &words) {
		int key = 0;

		while (key < MEMORY_KEYS &&
		       strcasecmp(strcasecmp(*word, "page") ? *word : "ptr", names[key]) != 0)
			key++;
		if (key == MEMORY_KEYS)
			return error_usage("'%s' is not a key of -s", *word);
		if (!has_pages && (key >= MEMORY_ORDER || !strcasecmp(*word, "page")))
			return error_usage("the key %s is for pages. Add --page.", *word);
		vector_add(&keys, key);
	}
	memory_rows_sort(rows, &keys);
	return NULL;
}

static struct error *sort_table(struct memory_table *table, const struct kernel_memory_style *style,
				const char *usual_keys, bool has_pages)
{
	TRY(sort(&table->by_caller, style->by_caller.keys ?: usual_keys, has_pages));
	return sort(&table->by_place, style->by_place.keys ?: usual_keys, has_pages);
}

static struct error *run_stat(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	struct kernel_memory_options wanted = settings->wanted;
	struct kernel_memory_style style = {
		{ .most_rows = -1 }, { .most_rows = -1 }, settings->raw_addresses, wanted.only_live
	};
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(memory_table_free) struct memory_table slabs = { 0 }, pages = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };

	TRY(choose_allocators(invocation, &wanted));
	if (wanted.only_live && !wanted.pages)
		return error_usage("--live is for --page");
	TRY(parse_listings(&settings->listings, &style));
	TRY(open_input(invocation, &settings->input,
		       filter_reads_recording(&settings->filters) ? READ_TWICE : 0, &recording));
	TRY(filter_parse(&filter, &settings->filters, &recording));
	wanted.filter = &filter;
	TRY(kernel_memory_read(&recording, &wanted, &slabs, &pages));
	TRY(sort_table(&slabs, &style, "frag,hit,bytes", wanted.pages));
	TRY(sort_table(&pages, &style, "bytes,hit", wanted.pages));
	if (wanted.slabs)
		slab_table_print(invocation->out, &slabs, &style);
	if (wanted.pages)
		page_table_print(invocation->out, &pages, &style);
	output_flush(invocation->out);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage("say which: `sear kmem record COMMAND`, or `sear kmem stat --caller`. "
			   "For a program's own heap, use `sear record --alloc`.");
}

static const struct command kmem_record = { "kmem record",
					    "record the kernel's allocations, on the whole system",
					    "[--] [COMMAND [ARGUMENTS]]",
					    kmem_record_options,
					    .run = run_record,
					    .runs_program = true };
static const struct command kmem_stat = {
	"kmem stat",  "sum them by caller, and by object or page", NULL, options, .run = run_stat,
	.pages = true
};

const struct command kmem_command = {
	.name = "kmem",
	.summary = "record and report the kernel's allocations of slab objects and pages",
	.arguments = "record|stat [OPTIONS]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.subcommands = (const struct command *const[]){ &kmem_record, &kmem_stat, NULL },
	.abbreviates = true,
	.runs_program = true,
};
