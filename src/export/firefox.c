/*
 * The Firefox Profiler's processed format, version 47, which it upgrades on loading. Each thread
 * has tables of its own, stored by column.
 */
#include "export/formats.h"
#include "render/json.h"

enum { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL };

/* Numbers things from 0 in the order in which they are first asked for. */
struct numbering {
	struct pair_map numbers;
	u64_vector things;
};

struct writer {
	struct json *json;
	const struct digest *digest;
	struct numbering libraries;
	/* Of the thread at hand. */
	struct numbering nodes, frames, functions, strings, resources;
	u32_vector pending;
	u64 usual_period;
	bool weighed;
};

static u64 number_of(struct numbering *numbering, u64 thing)
{
	u64 number = pair_map_get(&numbering->numbers, thing, 0).number;

	if (!number) {
		vector_add(&numbering->things, thing);
		pair_map_set(&numbering->numbers, thing, 0, number = numbering->things.count);
	}
	return number - 1;
}

static void numbering_free(struct numbering *numbering)
{
	pair_map_free(&numbering->numbers);
	vector_free(&numbering->things);
}

/* A column with a number for each thing `it`. A negative one is written as `absent`. */
#define COLUMN(writer, name, vector, absent, value)                       \
	do {                                                              \
		json_begin_array((writer)->json, name);                   \
		for (size_t i_ = 0; i_ < (vector)->count; i_++) {         \
			UNUSED __auto_type it = (vector)->items[i_];      \
			print_cell((writer)->json, (s64)(value), absent); \
		}                                                         \
		json_end_array((writer)->json);                           \
	} while (0)

static void print_cell(struct json *json, s64 value, const char *absent)
{
	if (value < 0)
		json_verbatim(json, NULL, absent, strlen(absent));
	else
		json_signed(json, NULL, value);
}

static void print_empty(struct json *json, const char *key)
{
	json_begin_array(json, key);
	json_end_array(json);
}

/* Columns in which every row has the same value, from pairs of a name and a value. They end
 * the table. */
static void print_constants(struct json *json, size_t length, const char *const *pairs)
{
	for (; *pairs; pairs += 2) {
		json_begin_array(json, pairs[0]);
		for (size_t i = 0, size = strlen(pairs[1]); i < length; i++)
			json_verbatim(json, NULL, pairs[1], size);
		json_end_array(json);
	}
	json_end_object(json);
}

static void begin_table(struct json *json, const char *name, size_t length)
{
	json_begin_object(json, name);
	json_unsigned(json, "length", length);
}

/* A stack's caller must come before it. */
static u64 stack_number(struct writer *writer, u32 node)
{
	for (u32 each = node;
	     each != NO_NODE && !pair_map_get(&writer->nodes.numbers, each, 0).number;
	     each = writer->digest->nodes.items[each].parent)
		vector_add(&writer->pending, each);
	while (writer->pending.count)
		number_of(&writer->nodes, writer->pending.items[--writer->pending.count]);
	return number_of(&writer->nodes, node);
}

typedef VECTOR(const struct digest_sample *) sample_list;

static void print_weights(struct writer *writer, const sample_list *samples)
{
	u64 unit = writer->digest->counts_time ? NS_PER_MS : MAX(writer->usual_period, 1);

	json_begin_array(writer->json, "weight");
	vector_foreach(sample, samples)
		json_number(writer->json, NULL, "%.6g", (double)(*sample)->period / (double)unit);
	json_end_array(writer->json);
}

static void print_samples(struct writer *writer, const sample_list *samples)
{
	struct json *json = writer->json;
	AUTO_OUTPUT struct output time = { 0 };

	begin_table(json, "samples", samples->count);
	COLUMN(writer, "stack", samples, "", stack_number(writer, it->node));
	json_begin_array(json, "time");
	vector_foreach(sample, samples) {
		time.length = 0;
		output_decimal(&time, (*sample)->time / NS_PER_MS, 0, ' ');
		output_char(&time, '.');
		output_decimal(&time, (*sample)->time % NS_PER_MS / NS_PER_US, 3, '0');
		json_verbatim(json, NULL, time.data, time.length);
	}
	json_end_array(json);
	json_text(json, "weightType",
		  writer->weighed && writer->digest->counts_time ? "tracing-ms" : "samples");
	if (writer->weighed)
		print_weights(writer, samples);
	else
		json_text(json, "weight", NULL);
	json_end_object(json);
}

static int category_of(const struct digest *digest, const struct digest_frame *frame)
{
	return digest->functions.items[frame->function].kernel ? CATEGORY_KERNEL :
	       frame->dso				       ? CATEGORY_USER :
								 CATEGORY_OTHER;
}

/* One frame stands for each function, with its binary and its file. */
static u64 function_number(struct writer *writer, u64 frame)
{
	u32 function = writer->digest->frames.items[frame].function;
	u64 number = pair_map_get(&writer->functions.numbers, function, 0).number;

	if (!number) {
		vector_add(&writer->functions.things, frame);
		pair_map_set(&writer->functions.numbers, function, 0,
			     number = writer->functions.things.count);
	}
	return number - 1;
}

static void print_stacks(struct writer *writer)
{
	const struct digest *digest = writer->digest;
	const struct digest_node *nodes = digest->nodes.items;
	const struct digest_frame *frames = digest->frames.items;
	const u64_vector *stacks = &writer->nodes.things, *used = &writer->frames.things;

	begin_table(writer->json, "stackTable", stacks->count);
	COLUMN(writer, "prefix", stacks, "null",
	       nodes[it].parent == NO_NODE ? ~0ULL : number_of(&writer->nodes, nodes[it].parent));
	COLUMN(writer, "frame", stacks, "", number_of(&writer->frames, nodes[it].frame));
	COLUMN(writer, "category", stacks, "", category_of(digest, &frames[nodes[it].frame]));
	print_constants(writer->json, stacks->count, (const char *[]){ "subcategory", "0", NULL });

	begin_table(writer->json, "frameTable", used->count);
	COLUMN(writer, "func", used, "", function_number(writer, it));
	COLUMN(writer, "category", used, "", category_of(digest, &frames[it]));
	COLUMN(writer, "line", used, "null", frames[it].line ?: ~0ULL);
	COLUMN(writer, "inlineDepth", used, "", frames[it].inline_depth);
	print_constants(writer->json, used->count,
			(const char *[]){ "address", "-1", "subcategory", "0", "nativeSymbol",
					  "null", "innerWindowID", "null", "implementation", "null",
					  "column", "null", "optimizations", "null", NULL });
}

static void print_functions(struct writer *writer)
{
	const struct digest_function *functions = writer->digest->functions.items;
	const struct digest_frame *frames = writer->digest->frames.items;
	const u64_vector *used = &writer->functions.things, *resources = &writer->resources.things;

	begin_table(writer->json, "funcTable", used->count);
	COLUMN(writer, "name", used, "",
	       number_of(&writer->strings, KEY(functions[frames[it].function].name)));
	COLUMN(writer, "resource", used, "-1",
	       frames[it].dso ?
		       number_of(&writer->resources, KEY(functions[frames[it].function].object)) :
		       ~0ULL);
	COLUMN(writer, "fileName", used, "null",
	       frames[it].file ? number_of(&writer->strings, KEY(frames[it].file)) : ~0ULL);
	print_constants(writer->json, used->count,
			(const char *[]){ "isJS", "false", "relevantForJS", "false", "lineNumber",
					  "null", "columnNumber", "null", NULL });

	begin_table(writer->json, "resourceTable", resources->count);
	COLUMN(writer, "name", resources, "", number_of(&writer->strings, it));
	COLUMN(writer, "lib", resources, "", number_of(&writer->libraries, it));
	print_constants(writer->json, resources->count,
			(const char *[]){ "host", "null", "type", "1", NULL });
}

static void print_thread(struct writer *writer, const struct digest_thread *thread,
			 const sample_list *samples)
{
	struct json *json = writer->json;
	/* Numbers must tell apart the processes of different recordings. */
	AUTO_FREE char *input = thread->input ? format_text(".%u", thread->input) : copy_text("");
	AUTO_FREE char *pid = format_text("%d%s", thread->pid, input);
	AUTO_FREE char *tid = format_text("%d%s", thread->tid, input);

	json_begin_object(json, NULL);
	json_text(json, "name", thread->name);
	json_text(json, "processName", thread->process_name);
	json_text(json, "pid", pid);
	json_text(json, "tid", tid);
	json_bool(json, "isMainThread", thread->pid == thread->tid);
	json_text(json, "processType", "default");
	json_signed(json, "processStartupTime", 0);
	json_text(json, "processShutdownTime", NULL);
	json_signed(json, "registerTime", 0);
	json_text(json, "unregisterTime", NULL);
	print_empty(json, "pausedRanges");
	print_samples(writer, samples);
	print_stacks(writer);
	print_functions(writer);
	begin_table(json, "markers", 0);
	print_constants(json, 0,
			(const char *[]){ "category", "", "data", "", "name", "", "phase", "",
					  "startTime", "", "endTime", "", NULL });
	begin_table(json, "nativeSymbols", 0);
	print_constants(json, 0,
			(const char *[]){ "address", "", "functionSize", "", "libIndex", "", "name",
					  "", NULL });
	json_begin_array(json, "stringArray");
	vector_foreach(string, &writer->strings.things)
		json_text(json, NULL, (const char *)(uintptr_t)*string);
	json_end_array(json);
	json_end_object(json);
	numbering_free(&writer->nodes);
	numbering_free(&writer->frames);
	numbering_free(&writer->functions);
	numbering_free(&writer->strings);
	numbering_free(&writer->resources);
}

static void print_categories(struct json *json)
{
	static const char *const categories[][2] = { [CATEGORY_OTHER] = { "Other", "grey" },
						     [CATEGORY_USER] = { "User", "yellow" },
						     [CATEGORY_KERNEL] = { "Kernel", "orange" } };

	json_begin_array(json, "categories");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		json_begin_object(json, NULL);
		json_text(json, "name", categories[i][0]);
		json_text(json, "color", categories[i][1]);
		json_begin_array(json, "subcategories");
		json_text(json, NULL, "Other");
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_meta(const struct writer *writer, const struct export_options *options)
{
	const struct digest *digest = writer->digest;
	const struct perf_event_attr *attr = &digest->event->attr;
	struct json *json = writer->json;
	double interval = digest->counts_time ? (double)writer->usual_period / NS_PER_MS :
			  attr->freq	      ? 1000.0 / (double)MAX(attr->sample_freq, 1) :
						1;

	json_begin_object(json, "meta");
	json_text(json, "product", options->title);
	json_signed(json, "version", 27);
	json_signed(json, "preprocessedProfileVersion", 47);
	json_number(json, "interval", "%.6g", MAX(interval, 0.001));
	json_unsigned(json, "startTime", digest->inputs.items->date / NS_PER_MS);
	json_signed(json, "processType", 0);
	json_signed(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "doesNotUseFrameImplementation", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	print_empty(json, "markerSchema");
	print_categories(json);
	json_end_object(json);
}

static void print_libraries(struct writer *writer)
{
	static const char *const fields[] = { "name", "path", "debugName", "debugPath" };
	struct json *json = writer->json;

	json_begin_array(json, "libs");
	vector_foreach(name, &writer->libraries.things) {
		json_begin_object(json, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			json_text(json, fields[i], (const char *)(uintptr_t)*name);
		json_text(json, "breakpadId", "");
		json_text(json, "codeId", NULL);
		json_text(json, "arch", "");
		json_end_object(json);
	}
	json_end_array(json);
}

void export_firefox(struct output *out, struct digest *digest, const struct export_options *options)
{
	AUTO_FREE sample_list *by_thread = NEW_ARRAY(sample_list, digest->threads.count);
	AUTO_JSON struct json json = { out };
	struct writer writer = { &json, digest };

	vector_foreach(sample, &digest->samples) {
		vector_add(&by_thread[sample->thread], sample);
		writer.weighed |= sample->period != digest->samples.items->period;
		writer.usual_period += sample->period;
	}
	writer.usual_period /= MAX(digest->samples.count, 1);
	json_begin_object(&json, NULL);
	print_meta(&writer, options);
	json_begin_array(&json, "threads");
	for (size_t i = 0; i < digest->threads.count; i++) {
		json_gap(&json, "\n");
		print_thread(&writer, &digest->threads.items[i], &by_thread[i]);
		vector_free(&by_thread[i]);
	}
	json_end_array(&json);
	print_empty(&json, "pages");
	print_empty(&json, "counters");
	print_libraries(&writer);
	json_end_object(&json);
	output_char(out, '\n');
	numbering_free(&writer.libraries);
	vector_free(&writer.pending);
}
