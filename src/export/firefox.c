/*
 * The Firefox Profiler's processed format, version 47, which it upgrades on loading. Each thread
 * has tables of its own, stored by column. They are written as text, since a tree of objects for
 * a million samples would take gigabytes.
 */
#include "export/formats.h"
#include "render/quote.h"

enum { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL };

/* Numbers things from 0 in the order in which they are first asked for. */
struct numbering {
	struct pair_map numbers;
	u64_vector things;
};

struct writer {
	struct output *out;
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
#define COLUMN(writer, name, vector, absent, value)                           \
	do {                                                                  \
		output_text((writer)->out, ",\"" name "\":[");                \
		for (size_t i_ = 0; i_ < (vector)->count; i_++) {             \
			UNUSED __auto_type it = (vector)->items[i_];          \
			print_cell((writer)->out, !i_, (s64)(value), absent); \
		}                                                             \
		output_char((writer)->out, ']');                              \
	} while (0)

static void print_cell(struct output *out, bool first, s64 value, const char *absent)
{
	output_text(out, first ? "" : ",");
	if (value < 0)
		output_text(out, absent);
	else
		output_decimal(out, (u64)value, 0, ' ');
}

/* Columns in which every row has the same value, from pairs of a name and a value. */
static void print_constants(struct output *out, size_t length, const char *const *pairs)
{
	for (; *pairs; pairs += 2) {
		output_printf(out, ",\"%s\":[", pairs[0]);
		for (size_t i = 0; i < length; i++)
			print_cell(out, !i, -1, pairs[1]);
		output_char(out, ']');
	}
	output_char(out, '}');
}

static void begin_table(struct output *out, const char *name, size_t length)
{
	output_printf(out, ",\n\"%s\":{\"length\":%zu", name, length);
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

static void print_samples(struct writer *writer, const sample_list *samples)
{
	struct output *out = writer->out;

	begin_table(out, "samples", samples->count);
	COLUMN(writer, "stack", samples, "", stack_number(writer, it->node));
	output_text(out, ",\"time\":[");
	vector_foreach(sample, samples) {
		print_cell(out, sample == samples->items, (s64)((*sample)->time / NS_PER_MS), "0");
		output_char(out, '.');
		output_decimal(out, (*sample)->time % NS_PER_MS / NS_PER_US, 3, '0');
	}
	output_printf(out, "],\"weightType\":\"%s\",\"weight\":%s",
		      writer->weighed && writer->digest->counts_time ? "tracing-ms" : "samples",
		      writer->weighed ? "[" : "null");
	for (size_t i = 0; writer->weighed && i < samples->count; i++)
		output_printf(out, "%s%.6g", i ? "," : "",
			      (double)samples->items[i]->period /
				      (double)(writer->digest->counts_time ?
						       NS_PER_MS :
						       MAX(writer->usual_period, 1)));
	output_text(out, writer->weighed ? "]}" : "}");
}

static int category_of(const struct digest *digest, const struct digest_frame *frame)
{
	return digest->functions.items[frame->function].kernel ? CATEGORY_KERNEL :
	       frame->binary				       ? CATEGORY_USER :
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

	begin_table(writer->out, "stackTable", stacks->count);
	COLUMN(writer, "prefix", stacks, "null",
	       nodes[it].parent == NO_NODE ? ~0ULL : number_of(&writer->nodes, nodes[it].parent));
	COLUMN(writer, "frame", stacks, "", number_of(&writer->frames, nodes[it].frame));
	COLUMN(writer, "category", stacks, "", category_of(digest, &frames[nodes[it].frame]));
	print_constants(writer->out, stacks->count, (const char *[]){ "subcategory", "0", NULL });

	begin_table(writer->out, "frameTable", used->count);
	COLUMN(writer, "func", used, "", function_number(writer, it));
	COLUMN(writer, "category", used, "", category_of(digest, &frames[it]));
	COLUMN(writer, "line", used, "null", frames[it].line ?: ~0ULL);
	COLUMN(writer, "inlineDepth", used, "", frames[it].inline_depth);
	print_constants(writer->out, used->count,
			(const char *[]){ "address", "-1", "subcategory", "0", "nativeSymbol",
					  "null", "innerWindowID", "null", "implementation", "null",
					  "column", "null", "optimizations", "null", NULL });
}

static void print_functions(struct writer *writer)
{
	const struct digest_function *functions = writer->digest->functions.items;
	const struct digest_frame *frames = writer->digest->frames.items;
	const u64_vector *used = &writer->functions.things, *resources = &writer->resources.things;

	begin_table(writer->out, "funcTable", used->count);
	COLUMN(writer, "name", used, "",
	       number_of(&writer->strings, KEY(functions[frames[it].function].name)));
	COLUMN(writer, "resource", used, "-1",
	       frames[it].binary ?
		       number_of(&writer->resources, KEY(functions[frames[it].function].object)) :
		       ~0ULL);
	COLUMN(writer, "fileName", used, "null",
	       frames[it].file ? number_of(&writer->strings, KEY(frames[it].file)) : ~0ULL);
	print_constants(writer->out, used->count,
			(const char *[]){ "isJS", "false", "relevantForJS", "false", "lineNumber",
					  "null", "columnNumber", "null", NULL });

	begin_table(writer->out, "resourceTable", resources->count);
	COLUMN(writer, "name", resources, "", number_of(&writer->strings, it));
	COLUMN(writer, "lib", resources, "", number_of(&writer->libraries, it));
	print_constants(writer->out, resources->count,
			(const char *[]){ "host", "null", "type", "1", NULL });
}

static void print_thread(struct writer *writer, const struct digest_thread *thread,
			 const sample_list *samples)
{
	struct output *out = writer->out;
	/* Numbers must tell apart the processes of different recordings. */
	AUTO_FREE char *input = thread->input ? format_text(".%u", thread->input) : copy_text("");

	output_text(out, "{\"name\":");
	output_json_string(out, thread->name);
	output_text(out, ",\"processName\":");
	output_json_string(out, thread->process_name);
	output_printf(out,
		      ",\"pid\":\"%d%s\",\"tid\":\"%d%s\",\"isMainThread\":%s,\"processType\":"
		      "\"default\",\"processStartupTime\":0,"
		      "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
		      "\"pausedRanges\":[]",
		      thread->pid, input, thread->tid, input,
		      thread->pid == thread->tid ? "true" : "false");
	print_samples(writer, samples);
	print_stacks(writer);
	print_functions(writer);
	begin_table(out, "markers", 0);
	print_constants(out, 0,
			(const char *[]){ "category", "", "data", "", "name", "", "phase", "",
					  "startTime", "", "endTime", "", NULL });
	begin_table(out, "nativeSymbols", 0);
	print_constants(out, 0,
			(const char *[]){ "address", "", "functionSize", "", "libIndex", "", "name",
					  "", NULL });
	output_text(out, ",\n\"stringArray\":[");
	vector_foreach(string, &writer->strings.things) {
		output_text(out, string == writer->strings.things.items ? "" : ",");
		output_json_string(out, (const char *)(uintptr_t)*string);
	}
	output_text(out, "]}");
	numbering_free(&writer->nodes);
	numbering_free(&writer->frames);
	numbering_free(&writer->functions);
	numbering_free(&writer->strings);
	numbering_free(&writer->resources);
}

static void print_meta(const struct writer *writer, const struct export_options *options)
{
	const struct digest *digest = writer->digest;
	const struct perf_event_attr *attr = &digest->event->attr;
	double interval = digest->counts_time ? (double)writer->usual_period / NS_PER_MS :
			  attr->freq	      ? 1000.0 / (double)MAX(attr->sample_freq, 1) :
						1;

	output_text(writer->out, "{\"meta\":{\"product\":");
	output_json_string(writer->out, options->title);
	output_printf(writer->out,
		      ",\"version\":27,\"preprocessedProfileVersion\":47,\"interval\":%.6g,"
		      "\"startTime\":%llu,\"processType\":0,\"stackwalk\":1,"
		      "\"symbolicated\":true,\"usesOnlyOneStackType\":true,"
		      "\"doesNotUseFrameImplementation\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		      "\"markerSchema\":[],"
		      "\"categories\":[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":["
		      "\"Other\"]},{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":["
		      "\"Other\"]},"
		      "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]}]},"
		      "\n\"threads\":[",
		      MAX(interval, 0.001), digest->inputs.items->date / NS_PER_MS);
}

static void print_libraries(struct writer *writer)
{
	static const char *const fields[] = { "name", "path", "debugName", "debugPath" };

	output_text(writer->out, "],\n\"pages\":[],\"counters\":[],\"libs\":[");
	vector_foreach(name, &writer->libraries.things) {
		output_text(writer->out, name == writer->libraries.things.items ? "{" : ",{");
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
			output_printf(writer->out, "\"%s\":", fields[i]);
			output_json_string(writer->out, (const char *)(uintptr_t)*name);
			output_char(writer->out, ',');
		}
		output_text(writer->out, "\"breakpadId\":\"\",\"codeId\":null,\"arch\":\"\"}");
	}
	output_text(writer->out, "]}\n");
}

void export_firefox(struct output *out, struct digest *digest, const struct export_options *options)
{
	AUTO_FREE sample_list *by_thread = NEW_ARRAY(sample_list, digest->threads.count);
	struct writer writer = { out, digest };

	vector_foreach(sample, &digest->samples) {
		vector_add(&by_thread[sample->thread], sample);
		writer.weighed |= sample->period != digest->samples.items->period;
		writer.usual_period += sample->period;
	}
	writer.usual_period /= MAX(digest->samples.count, 1);
	print_meta(&writer, options);
	for (size_t i = 0; i < digest->threads.count; i++) {
		output_text(out, i ? ",\n" : "\n");
		print_thread(&writer, &digest->threads.items[i], &by_thread[i]);
		vector_free(&by_thread[i]);
	}
	print_libraries(&writer);
	numbering_free(&writer.libraries);
	vector_free(&writer.pending);
}
