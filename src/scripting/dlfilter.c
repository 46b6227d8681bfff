#include "scripting/dlfilter.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "perfdata/data_source.h"
#include "scripting/dlfilter_interface.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdio_ext.h>

typedef int sample_judge(void *data, const struct filter_sample *sample, void *context);

struct dlfilter {
	char *path;
	void *library, *data;
	bool has_started;
	sample_judge *judges[2]; /* after sear's own filters, and before them */
	const char **arguments;
	int argument_count;
	struct stream *stream;
	struct output *out;
	/* During a call. */
	const struct sample *sample;
	const struct scene *scene;
	struct filter_place ip, address;
};

static char *directory_at(size_t index)
{
	static const char *const usual[] = { ".", NULL, "/usr/lib/perf-core",
					     "/usr/libexec/perf-core" };
	const char *root = index == 1		     ? getenv("PERF_EXEC_PATH") ?: usual[2] :
			   index < ARRAY_SIZE(usual) ? usual[index] :
						       NULL;

	return root ? format_text("%s%s", root, index ? "/dlfilters" : "") : NULL;
}

static struct filter_place describe(const struct dlfilter *filter, u8 cpumode, u64 address)
{
	static const u8 bindings[] = { [BINDING_WEAK] = STB_WEAK,
				       [BINDING_LOCAL] = STB_LOCAL,
				       [BINDING_GLOBAL] = STB_GLOBAL };
	const struct site *site = symbolize_one(filter->scene, cpumode, address, 0).site;
	struct filter_place place = { sizeof(place), .address = site ? site->address : address,
				      .comm = filter->scene->comm };

	if (!site)
		return place;

	const struct binary *binary = site->binary;
	place.binary = binary->path;
	place.is_64_bit = !binary->layout || binary->layout->header.e_ident[EI_CLASS] == ELFCLASS64;
	place.is_in_kernel = binary_in_kernel(binary);
	place.build_id = binary->id.bytes;
	place.build_id_size = binary->id.size;
	if (site->symbol) {
		place.function = site->symbol->name;
		place.offset = (u32)site->offset;
		place.function_start = site->address - site->offset;
		place.function_end = place.function_start + site->symbol->end - site->symbol->start;
		place.binding = bindings[site->symbol->binding];
	}
	return place;
}

static const struct filter_place *place_of_ip(void *context)
{
	struct dlfilter *filter = context;

	if (!filter->sample)
		return NULL;
	filter->ip = describe(filter, filter->sample->cpumode, filter->sample->ip);
	return &filter->ip;
}

static const struct filter_place *place_of_address(void *context)
{
	struct dlfilter *filter = context;
	const struct sample *sample = filter->sample;

	if (!sample || !attr_names_address(&sample->event->attr))
		return NULL;
	filter->address = describe(filter, cpumode_of_address(sample->address), sample->address);
	return &filter->address;
}

static const char **arguments_of(void *context, int *count)
{
	const struct dlfilter *filter = context;

	if (count)
		*count = filter->argument_count;
	return filter->arguments;
}

static s32 place_of(void *context, u64 address, struct filter_place *place)
{
	const struct dlfilter *filter = context;

	if (!filter->sample || !place)
		return -1;

	struct filter_place found = describe(filter, cpumode_of_address(address), address);
	found.size = place->size;
	memcpy(place, &found, MIN(found.size, sizeof(found)));
	return 0;
}

static const u8 *instruction_of(void *context, u32 *length)
{
	const struct dlfilter *filter = context;
	const struct fetched *it = filter->sample ?
					   fetch(&filter->stream->fetcher, filter->scene,
						 filter->sample->cpumode, filter->sample->ip) :
					   NULL;

	if (length)
		*length = it ? it->size : 0;
	return it && it->size ? it->bytes : NULL;
}

static const char *line_of(void *context, u32 *number)
{
	const struct dlfilter *filter = context;
	const struct source_frame *source =
		filter->sample ? symbolize_one(filter->scene, filter->sample->cpumode,
					       filter->sample->ip, WANT_LINES)
					 .source :
				 NULL;

	if (number)
		*number = source ? source->line : 0;
	return source ? source->file : NULL;
}

static const struct perf_event_attr *attr_of(void *context)
{
	const struct dlfilter *filter = context;

	return filter->sample ? &filter->sample->event->attr : NULL;
}

static s32 code_at(void *context, u64 address, void *bytes, u32 size)
{
	const struct dlfilter *filter = context;
	struct binary *binary;
	u32 got = 0;

	while (filter->sample && got < MIN(size, INT32_MAX)) {
		struct cursor code =
			fetch_bytes(&filter->stream->fetcher, filter->scene,
				    cpumode_of_address(address), address + got, &binary);
		u32 part = (u32)MIN(code.left, size - got);

		if (!part)
			break;
		memcpy((char *)bytes + got, code.at, part);
		got += part;
	}
	return got || !size ? (s32)got : -1;
}

static struct filter_sample translate(const struct sample *sample)
{
	struct filter_sample it = {
		sizeof(it),
		.ip = sample->ip,
		.pid = sample->pid,
		.tid = sample->tid,
		.time = sample->time,
		.address = sample->address,
		.id = sample_has(sample, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? sample->id :
										    UINT64_MAX,
		.stream_id =
			sample_has(sample, PERF_SAMPLE_STREAM_ID) ? sample->stream_id : UINT64_MAX,
		.period = sample->period,
		.cpu = sample->cpu,
		.moves = sample_moves(sample),
		.data_source = NO_DATA_SOURCE,
		.cpumode = sample->cpumode,
		.address_has_name = attr_names_address(&sample->event->attr),
		.misc = sample->record ? sample->record->misc : sample->cpumode,
		.chain_length = sample->chain_length,
		.chain = sample->chain,
		.event = sample->event->name,
		.guest_cpu = -1
	};
	const struct sample_extras *extra = &sample->extra;

#define TAKE(field, name) \
	(it.name = sample_has(sample, PERF_SAMPLE_##field) ? extra->name : it.name)
	TAKE(WEIGHT_TYPE, weight);
	TAKE(WEIGHT_STRUCT, instruction_latency);
	TAKE(WEIGHT_STRUCT, third_weight);
	TAKE(TRANSACTION, transaction);
	TAKE(DATA_SRC, data_source);
	TAKE(PHYS_ADDR, physical_address);
	TAKE(DATA_PAGE_SIZE, data_page_size);
	TAKE(CODE_PAGE_SIZE, code_page_size);
	TAKE(CGROUP, cgroup);
	TAKE(BRANCH_STACK, branch_count);
	TAKE(BRANCH_STACK, branches);
	if (sample_has(sample, PERF_SAMPLE_RAW)) {
		it.raw = extra->raw.at;
		it.raw_size = (u32)extra->raw.left;
	}
	return it;
}

/* Our text so far goes first. */
static struct error *after_call(const struct dlfilter *filter, const char *function, int result)
{
	if (__fpending(stdout)) {
		output_flush(filter->out);
		fflush(stdout);
	}
	return result < 0 ?
		       error_new("%s() of %s has failed with %d", function, filter->path, result) :
		       NULL;
}

static struct error *judge(void *context, const struct sample *sample, const struct scene *scene,
			   bool is_early, bool *drops)
{
	struct dlfilter *filter = context;

	if (!filter->judges[is_early])
		return NULL;

	struct filter_sample shown = translate(sample);
	filter->sample = sample;
	filter->scene = scene;

	int result = filter->judges[is_early](filter->data, &shown, filter);
	filter->sample = NULL;
	*drops = result;
	return after_call(filter, is_early ? "filter_event_early" : "filter_event", result);
}

static char *find(const char *name)
{
	for (size_t i = 0; !strchr(name, '/'); i++) {
		AUTO_FREE char *directory = directory_at(i);
		AUTO_FREE char *path = directory ? format_text("%s/%s", directory, name) : NULL;

		if (!path || file_exists(path))
			return copy_text(path ?: name);
	}
	return copy_text(name);
}

struct error *dlfilter_start(const char *name, const char **arguments, size_t count,
			     struct stream *stream, struct output *out, struct dlfilter **result)
{
	struct dlfilter *filter = *result = NEW(struct dlfilter);

	*filter = (struct dlfilter){ find(name), .arguments = arguments,
				     .argument_count = (int)count, .stream = stream, .out = out };
	setvbuf(stdout, NULL, _IOFBF, 0);
	if (!(filter->library = dlopen(filter->path, RTLD_NOW)))
		return error_new(
			"cannot load the filter: %s. --list-dlfilters shows those that there are.",
			dlerror());

	struct filter_services *services = dlsym(filter->library, "perf_dlfilter_fns");
	int (*start)(void **, void *) = dlsym(filter->library, "start");

	if (services)
		*services = (struct filter_services){ place_of_ip, place_of_address, arguments_of,
						      place_of,	   instruction_of,   line_of,
						      attr_of,	   code_at };
	filter->judges[false] = dlsym(filter->library, "filter_event");
	filter->judges[true] = dlsym(filter->library, "filter_event_early");
	if (!filter->judges[false] && !filter->judges[true] && !start)
		return error_new("%s is no filter: it has no filter_event(). See perf-dlfilter(1).",
				 filter->path);
	TRY(after_call(filter, "start", start ? start(&filter->data, filter) : 0));
	filter->has_started = true;
	stream->options.judge = judge;
	stream->options.judge_context = filter;
	return NULL;
}

/* The library stays loaded: it may have left handlers for the exit. */
struct error *dlfilter_finish(struct dlfilter *filter)
{
	if (!filter)
		return NULL;

	int (*stop)(void *, void *) = filter->has_started ? dlsym(filter->library, "stop") : NULL;
	struct error *error = after_call(filter, "stop", stop ? stop(filter->data, filter) : 0);

	free(filter->path);
	free(filter);
	return error;
}

/* To load a library runs its code, so its symbols are looked at first. */
static bool is_filter(const char *path)
{
	int fd = file_open_regular(path);
	AUTO_IMAGE struct image *image = fd < 0 ? NULL : image_from_fd(fd, path, IMAGE_READ);
	SCOPED(symbols_free) struct symbol_table symbols = { 0 };

	if (image)
		elf_symbols_add(image, ".dynsym", &symbols);
	return symbols_find_name(&symbols, "filter_event") ||
	       symbols_find_name(&symbols, "filter_event_early");
}

static void list_one(struct output *out, const char *path, bool verbose)
{
	void *library = dlopen(path, RTLD_NOW);
	const char *(*describe_filter)(const char **) =
		library ? dlsym(library, "filter_description") : NULL;
	const char *more = NULL, *summary = describe_filter ? describe_filter(&more) : NULL;
	AUTO_FREE char *line = format_text("  %-36s %s", text_basename(path), summary ?: "");

	output_printable(out, line);
	if (verbose && more) {
		output_printf(out, "\n%39s", "");
		output_printable(out, more);
	}
	output_char(out, '\n');
}

void dlfilters_list(struct output *out, bool verbose)
{
	SCOPED(text_vector_free) text_vector listed = { 0 };

	elf_version(EV_CURRENT);
	output_text(out, "List of available dlfilters:\n");
	for (size_t i = 0;; i++) {
		SCOPED(text_vector_free) text_vector names = { 0 };
		AUTO_FREE char *directory = directory_at(i);

		if (!directory)
			return;
		file_list(&names, "%s", directory);
		vector_foreach(name, &names) {
			AUTO_FREE char *path = format_text("%s/%s", directory, *name);

			if (text_ends(*name, ".so") && !text_vector_has(&listed, *name) &&
			    is_filter(path)) {
				list_one(out, path, verbose);
				vector_add(&listed, copy_text(*name));
			}
		}
	}
}
