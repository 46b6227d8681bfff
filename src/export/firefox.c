/*
 * The Firefox Profiler's processed format, version 47, which it upgrades on loading. Each thread
 * has tables of its own, stored by column.
 */
#include "base/workers.h"
#include "export/formats.h"

#include <stdatomic.h>

#define TIME_DECIMALS 3
#define WEIGHT_DECIMALS 6
#define WEIGHT_UNIT 1e6
#define USUAL_SAMPLE_SIZE 48

enum { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL };

/* Numbers things from 0 in the order in which they are first asked for. */
struct numbering {
	struct pair_map numbers;
	u64_vector things;
};

/* The same, faster, for things that are small numbers. */
struct dense_numbering {
	u32 *numbers; /* from 1 */
	u32_vector things;
};

typedef VECTOR(const struct timed_sample *) moment_list;

struct thread {
	moment_list moments;
	u32_vector samples;
	struct output text;
};

struct document {
	const struct digest *digest;
	struct thread *threads;
	const u8 *categories; /* by frame */
	u32 *node_of; /* by sample, from 1: its stack in its thread's tree */
	struct numbering libraries;
	u64 usual_period;
	bool weighed;
	atomic_size_t threads_taken;
};

/* Writes one thread after another. */
struct writer {
	struct json *json;
	const struct document *document;
	const struct digest *digest;
	node_vector nodes;
	struct dense_numbering frames;
	struct numbering functions, strings, resources;
	VECTOR(s64) column;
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

static inline u64 dense_number_of(struct dense_numbering *numbering, u32 thing)
{
	if (!numbering->numbers[thing]) {
		vector_add(&numbering->things, thing);
		numbering->numbers[thing] = (u32)numbering->things.count;
	}
	return numbering->numbers[thing] - 1;
}

static void dense_numbering_clear(struct dense_numbering *numbering)
{
	vector_foreach(thing, &numbering->things)
		numbering->numbers[*thing] = 0;
	numbering->things.count = 0;
}

/* A column with a number for each thing `it`. A negative one is written as `absent`. */
#define DECIMAL_COLUMN(writer, name, vector, decimals, absent, value)                         \
	do {                                                                                  \
		s64 *cells_ = vector_reserve(&(writer)->column, (vector)->count);             \
		for (size_t i_ = 0; i_ < (vector)->count; i_++) {                             \
			UNUSED __auto_type it = (vector)->items[i_];                          \
			cells_[i_] = (s64)(value);                                            \
		}                                                                             \
		json_column((writer)->json, name, cells_, (vector)->count, decimals, absent); \
	} while (0)
#define COLUMN(writer, name, vector, absent, value) \
	DECIMAL_COLUMN(writer, name, vector, 0, absent, value)

static void print_empty(struct json *json, const char *key)
{
	json_begin_array(json, key);
	json_end_array(json);
}

/* Columns in which every row has the same value, from pairs of a name and a value. They end
 * the table. */
static void print_constants(struct writer *writer, size_t length, const char *const *pairs)
{
	memset(vector_reserve(&writer->column, length), -1, length * sizeof(s64));
	for (; *pairs; pairs += 2)
		json_column(writer->json, pairs[0], writer->column.items, length, 0, pairs[1]);
	json_end_object(writer->json);
}

static void begin_table(struct json *json, const char *name, size_t length)
{
	json_begin_object(json, name);
	json_unsigned(json, "length", length);
}

static void make_tree(struct writer *writer, const struct digest_input *input,
		      const u32_vector *samples)
{
	const struct digest_sample *all = writer->digest->samples.items;
	SCOPED(node_index_free) struct node_index index = { 0 };
	struct new_stack stacks[STACKS_AT_ONCE];

	writer->nodes.count = 0;
	stack_tree_reserve(&writer->nodes, &index, samples->count * USUAL_NEW_NODES);
	for (size_t first = 0; first < samples->count; first += STACKS_AT_ONCE) {
		const u32 *chosen = vector_at(samples, first);
		size_t count = MIN(STACKS_AT_ONCE, samples->count - first);

		for (size_t i = 0; i < count; i++) {
			stacks[i].frames = tally_stack(
				vector_at(&input->profile->tallies, all[chosen[i]].tally),
				&stacks[i].depth);
			__builtin_prefetch(stacks[i].frames);
			__builtin_prefetch(stacks[i].frames + stacks[i].depth);
		}
		stack_tree_add(&writer->nodes, &index, stacks, count, input->frames);
		for (size_t i = 0; i < count; i++)
			writer->document->node_of[chosen[i] + 1] = stacks[i].node;
	}
}

static void print_samples(struct writer *writer, const struct digest_input *input,
			  const moment_list *moments)
{
	const struct digest *digest = writer->digest;
	const struct document *document = writer->document;
	double scale = WEIGHT_UNIT /
		       (double)(digest->counts_time ? NS_PER_MS : MAX(document->usual_period, 1));

	begin_table(writer->json, "samples", moments->count);
	COLUMN(writer, "stack", moments, "", document->node_of[input->samples.items[it->tally]]);
	DECIMAL_COLUMN(writer, "time", moments, TIME_DECIMALS, "",
		       (it->time - MIN(input->start, it->time)) / NS_PER_US);
	json_text(writer->json, "weightType",
		  document->weighed && digest->counts_time ? "tracing-ms" : "samples");
	if (document->weighed)
		DECIMAL_COLUMN(writer, "weight", moments, WEIGHT_DECIMALS, "",
			       MIN((double)it->period * scale + 0.5, (double)BIT(62)));
	else
		json_text(writer->json, "weight", NULL);
	json_end_object(writer->json);
}

static u8 category_of(const struct digest *digest, const struct digest_frame *frame)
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
	const struct digest_frame *frames = digest->frames.items;
	const u8 *categories = writer->document->categories;
	const node_vector *stacks = &writer->nodes;
	const u32_vector *used = &writer->frames.things;

	begin_table(writer->json, "stackTable", stacks->count);
	COLUMN(writer, "prefix", stacks, "null", it.parent == NO_NODE ? ~0ULL : it.parent);
	COLUMN(writer, "frame", stacks, "", dense_number_of(&writer->frames, it.frame));
	COLUMN(writer, "category", stacks, "", categories[it.frame]);
	print_constants(writer, stacks->count, (const char *[]){ "subcategory", "0", NULL });

	begin_table(writer->json, "frameTable", used->count);
	COLUMN(writer, "func", used, "", function_number(writer, it));
	COLUMN(writer, "category", used, "", categories[it]);
	COLUMN(writer, "line", used, "null", frames[it].line ?: ~0ULL);
	COLUMN(writer, "inlineDepth", used, "", frames[it].inline_depth);
	print_constants(writer, used->count,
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
	print_constants(writer, used->count,
			(const char *[]){ "isJS", "false", "relevantForJS", "false", "lineNumber",
					  "null", "columnNumber", "null", NULL });

	begin_table(writer->json, "resourceTable", resources->count);
	COLUMN(writer, "name", resources, "", number_of(&writer->strings, it));
	COLUMN(writer, "lib", resources, "",
	       pair_map_get(&writer->document->libraries.numbers, it, 0).number - 1);
	print_constants(writer, resources->count,
			(const char *[]){ "host", "null", "type", "1", NULL });
}

static void print_thread(struct writer *writer, const struct digest_thread *thread,
			 const moment_list *moments)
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
	print_samples(writer, &writer->digest->inputs.items[thread->input], moments);
	print_stacks(writer);
	print_functions(writer);
	begin_table(json, "markers", 0);
	print_constants(writer, 0,
			(const char *[]){ "category", "", "data", "", "name", "", "phase", "",
					  "startTime", "", "endTime", "", NULL });
	begin_table(json, "nativeSymbols", 0);
	print_constants(writer, 0,
			(const char *[]){ "address", "", "functionSize", "", "libIndex", "", "name",
					  "", NULL });
	json_begin_array(json, "stringArray");
	vector_foreach(string, &writer->strings.things)
		json_text(json, NULL, (const char *)(uintptr_t)*string);
	json_end_array(json);
	json_end_object(json);
	dense_numbering_clear(&writer->frames);
	numbering_free(&writer->functions);
	numbering_free(&writer->strings);
	numbering_free(&writer->resources);
}

static void print_threads(void *context, UNUSED size_t index)
{
	struct document *document = context;
	const struct digest *digest = document->digest;
	struct writer writer = { NULL, document, digest,
				 .frames = { NEW_ARRAY(u32, digest->frames.count) } };

	for (size_t i; (i = document->threads_taken++) < digest->threads.count;) {
		struct thread *thread = &document->threads[i];
		size_t guess = thread->moments.count * USUAL_SAMPLE_SIZE;
		struct output text = { allocate_to_fill(guess, 1), 0, guess };
		AUTO_JSON struct json json = { &text };

		writer.json = &json;
		make_tree(&writer, &digest->inputs.items[digest->threads.items[i].input],
			  &thread->samples);
		vector_free(&thread->samples);
		print_thread(&writer, &digest->threads.items[i], &thread->moments);
		vector_free(&thread->moments);
		thread->text = text;
	}
	free(writer.frames.numbers);
	vector_free(&writer.nodes);
	vector_free(&writer.frames.things);
	vector_free(&writer.column);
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

static void print_meta(struct json *json, const struct document *document,
		       const struct export_options *options)
{
	const struct digest *digest = document->digest;
	const struct perf_event_attr *attr = &digest->event->attr;
	double interval = digest->counts_time ? (double)document->usual_period / NS_PER_MS :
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

static void print_libraries(struct json *json, const struct document *document)
{
	static const char *const fields[] = { "name", "path", "debugName", "debugPath" };

	json_begin_array(json, "libs");
	vector_foreach(name, &document->libraries.things) {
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

static void share_out_moments(struct document *document)
{
	const struct digest *digest = document->digest;
	AUTO_FREE u32 *thread_of = NEW_ARRAY(u32, digest->samples.count + 1);
	u64 count = 0, last_period = 0;

	for (u32 i = 0; i < digest->samples.count; i++) {
		thread_of[i + 1] = digest->samples.items[i].thread;
		vector_add(&document->threads[thread_of[i + 1]].samples, i);
	}
	vector_foreach(input, &digest->inputs)
		vector_foreach(moment, input->moments) {
			u32 sample = input->samples.items[moment->tally];

			if (!sample)
				continue;
			vector_add(&document->threads[thread_of[sample]].moments, moment);
			document->weighed |= count++ && moment->period != last_period;
			document->usual_period += last_period = moment->period;
		}
	document->usual_period /= MAX(count, 1);
}

void export_firefox(struct output *out, struct digest *digest, const struct export_options *options)
{
	AUTO_FREE struct thread *threads = NEW_ARRAY(struct thread, digest->threads.count);
	AUTO_FREE u8 *categories = NEW_ARRAY(u8, digest->frames.count);
	AUTO_FREE u32 *node_of = NEW_ARRAY(u32, digest->samples.count + 1);
	struct document document = { digest, threads, categories, node_of };
	AUTO_JSON struct json json = { out };

	share_out_moments(&document);
	vector_foreach(frame, &digest->frames) {
		categories[frame - digest->frames.items] = category_of(digest, frame);
		if (frame->dso)
			number_of(&document.libraries,
				  KEY(digest->functions.items[frame->function].object));
	}
	workers_run(MIN(workers_available(), digest->threads.count), print_threads, &document);
	json_begin_object(&json, NULL);
	print_meta(&json, &document, options);
	json_begin_array(&json, "threads");
	for (struct thread *thread = threads; thread < threads + digest->threads.count; thread++) {
		json_gap(&json, "\n");
		json_verbatim(&json, NULL, thread->text.data, thread->text.length);
		output_free(&thread->text);
	}
	json_end_array(&json);
	print_empty(&json, "pages");
	print_empty(&json, "counters");
	print_libraries(&json, &document);
	json_end_object(&json);
	output_char(out, '\n');
	numbering_free(&document.libraries);
}
