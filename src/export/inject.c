#include "export/inject.h"

#include "base/file.h"
#include "binary/files.h"
#include "cache/store.h"
#include "export/jit_files.h"
#include "hwtrace/hwtrace.h"
#include "perfdata/feature_swap.h"
#include "perfdata/sample_write.h"
#include "perfdata/writer.h"
#include "profile/load.h"
#include "unwind/unwinder.h"

#define FLUSH_SIZE (256 * KIB)
#define STACK_COPY_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct injector {
	struct recording *recording;
	const struct inject_options *options;
	bool decodes;
	struct header header;
	struct writer *writer;
	struct unwinder unwinder;
	struct jit_files jit;
	bool reorders; /* so it makes rounds of its own */
	bool adds_identifiers; /* without them, the new events could not be told from the old */
};

static void copy_event(struct injector *injector, const struct event *old)
{
	struct perf_event_attr attr = old->attr;

	attr.sample_type |= injector->adds_identifiers ? PERF_SAMPLE_IDENTIFIER : 0;
	if (injector->options->unwind && attr_has_stack_copy(&attr)) {
		attr.sample_type =
			(attr.sample_type & ~(u64)STACK_COPY_FIELDS) | PERF_SAMPLE_CALLCHAIN;
		attr.sample_regs_user = 0;
		attr.exclude_callchain_user = 0;
	}
	struct event *new = header_add_event(&injector->header, &attr, old->name);
	new->leader = old->leader;
	new->members = old->members;
	new->group_name = old->group_name;
	vector_foreach(id, &old->ids)
		header_add_id(&injector->header, new, *id);
	if (!old->ids.count && injector->adds_identifiers)
		header_add_id(&injector->header, new, old->index + 1ULL);
}

static void copy_header(struct injector *injector)
{
	const struct header *old = injector->recording->header;
	struct header *new = &injector->header;

	injector->adds_identifiers =
		injector->decodes &&
		!((*vector_at(&old->events, 0))->attr.sample_type & PERF_SAMPLE_IDENTIFIER);
	vector_foreach(event, &old->events)
		copy_event(injector, *event);
	memcpy(new->features, old->features, sizeof(old->features));
	if (old->swap)
		features_copy_swapped(new, old);
	new->features[FEATURE_DIR_FORMAT] = new->features[FEATURE_AUXTRACE] =
		new->features[FEATURE_COMPRESSED] = new->features[FEATURE_BUILD_ID] =
			(struct cursor){ 0 };
	if (injector->decodes && injector->options->itrace &&
	    injector->options->itrace->history_size)
		header_set_feature(new, FEATURE_BRANCH_STACK, "", 0);
}

static void list_binary(struct output *ids, struct binary *binary)
{
	const struct image *image = binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ?
					    binary_executable(binary) :
					    NULL;
	const struct build_id *id = image && !binary->id.size ? &image->id : &binary->id;
	AUTO_CLOSE int fd = image && id->size && binary->kind == BINARY_FILE ?
				    file_open_regular(image->path) :
				    -1;

	if (id->size)
		record_add_build_id(ids, id, binary->path,
				    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
							       PERF_RECORD_MISC_USER);
	/* Without a copy, the binary is still found for as long as it stays as it is. */
	if (fd >= 0)
		error_free(
			cache_store_elf(binary->settings->cache, id, binary->path, CACHE_ELF, fd));
}

static struct error *list_build_ids(struct injector *injector, struct output *ids)
{
	const struct inject_options *options = injector->options;
	struct recording *recording = injector->recording;
	SCOPED(pair_map_free) struct pair_map listed = { 0 };

	/* A pipe says some of what its header holds only on the way. */
	if (options->build_ids)
		TRY(profile_find_hits(recording));
	else if (options->all_build_ids || !header_is_final(recording->header))
		TRY(recording_index(recording));
	vector_foreach(binary, &recording->header->binaries) {
		record_add_build_id(ids, &binary->id, binary->path, binary->cpumode);
		pair_map_set(&listed, KEY(intern_text(&recording->catalog->pool, binary->path)), 0,
			     1);
	}
	vector_foreach(each, &recording->catalog->binaries) {
		struct binary *binary = *each;

		/* Which binaries a trace goes through is not known yet. */
		if ((options->all_build_ids ||
		     (options->build_ids &&
		      (binary_is_hit(binary) || recording->counts.trace_type))) &&
		    !pair_map_get(&listed,
				  KEY(intern_text(&recording->catalog->pool, binary->path)), 0)
			     .number)
			list_binary(ids, binary);
	}
	return NULL;
}

static struct error *flush_if_full(struct injector *injector)
{
	struct output *out = writer_buffer(injector->writer);

	if (out->length < FLUSH_SIZE)
		return NULL;
	if (injector->reorders)
		record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
	return writer_flush(injector->writer);
}

static struct error *write_sample(void *context, const struct sample *sample,
				  UNUSED const struct scene *scene)
{
	struct injector *injector = context;
	const struct event *event = *vector_at(&injector->header.events, sample->event->index);

	if (!sample_write(writer_buffer(injector->writer), &event->attr, sample))
		return error_new("a sample of %s would pass the largest size of a record. Ask for "
				 "shorter stacks.",
				 event->name);
	return flush_if_full(injector);
}

static struct error *rewrite_sample(struct injector *injector, const struct record *record,
				    u64 offset)
{
	struct sample sample;
	const char *fault = sample_parse(injector->recording->header, record, &sample);

	if (fault)
		return reader_damaged(injector->recording->reader, offset, fault);
	const struct event *event = *vector_at(&injector->header.events, sample.event->index);
	if (injector->options->unwind && attr_has_stack_copy(&sample.event->attr))
		unwind_if_needed(&injector->unwinder, &sample,
				 machine_scene(injector->recording->machine, sample.pid, sample.tid,
					       EPOCH_NOW)
					 .user);
	sample.id = sample.id ?: event->ids.count ? event->ids.items[0] : 0;
	return write_sample(injector, &sample, NULL);
}

static bool is_left_out(const struct injector *injector, u32 type)
{
	bool of_trace = type == RECORD_AUXTRACE || type == RECORD_AUXTRACE_INFO;

	return type == RECORD_ATTR || type == RECORD_FEATURE || type == RECORD_TRACING_DATA ||
	       type == RECORD_BUILD_ID || type == RECORD_EVENT_TYPE ||
	       (type == RECORD_FINISHED_ROUND && injector->reorders) ||
	       (of_trace && injector->decodes) ||
	       (injector->options->strip &&
		(type == PERF_RECORD_SAMPLE || type == PERF_RECORD_AUX ||
		 type == PERF_RECORD_ITRACE_START || type == PERF_RECORD_SWITCH ||
		 type == PERF_RECORD_SWITCH_CPU_WIDE));
}

static struct error *copy_trace(struct injector *injector, const struct record *record, u64 offset)
{
	AUTO_OUTPUT struct output bytes = { 0 };
	struct trace_record piece = { 0 };

	memcpy(&piece, record, MIN(record->size, sizeof(piece)));
	if (piece.size > MAX_TRACE_PIECE)
		return reader_damaged(injector->recording->reader, offset,
				      "a piece of trace passes the limit of 1 GiB");
	TRY(reader_read_at(injector->recording->reader, offset + record->size, piece.size, &bytes));
	return writer_add_trace(injector->writer, piece, &bytes);
}

static struct error *write_record(void *context, const struct record *record, u64 offset)
{
	struct injector *injector = context;
	struct output *out = writer_buffer(injector->writer);
	bool replaced = false;

	if (injector->options->jit)
		TRY(jit_files_follow(&injector->jit, record, out, &replaced));
	if (replaced || is_left_out(injector, record->type))
		return NULL;
	if (record->type == RECORD_AUXTRACE)
		return copy_trace(injector, record, offset);
	if (record->type == PERF_RECORD_SAMPLE &&
	    (injector->options->unwind || injector->adds_identifiers))
		return rewrite_sample(injector, record, offset);
	size_t start = out->length;
	output_bytes(out, record, record->size);
	if (injector->adds_identifiers && record->type < RECORD_FIRST_TOOL_TYPE &&
	    header_is_timed(&injector->header) &&
	    record->size <= RECORD_MAX_SIZE - 2 * sizeof(u64)) {
		output_u64(out, *vector_at(&(*vector_at(&injector->header.events, 0))->ids, 0));
		record_end(out, start);
	}
	return flush_if_full(injector);
}

static struct error *write_all(struct injector *injector)
{
	const struct inject_options *options = injector->options;
	struct recording *recording = injector->recording;
	AUTO_OUTPUT struct output ids = { 0 };
	u64 size;

	TRY(list_build_ids(injector, &ids));
	copy_header(injector);
	injector->reorders = injector->decodes || options->jit || options->unwind ||
			     header_has(recording->header, FEATURE_DIR_FORMAT);
	injector->unwinder = unwinder_for(recording->header);
	injector->jit = (struct jit_files){ recording, &injector->header, options->output };
	TRY(writer_open(options->output, NULL, &injector->header, 0, &injector->writer));
	if (injector->header.pipe)
		output_bytes(writer_buffer(injector->writer), ids.data, ids.length);
	else if (ids.length)
		feature_commit(&injector->header, FEATURE_BUILD_ID, &ids);
	struct error *error =
		injector->decodes ?
			recording->decoder.play(
				recording->decoder.own,
				(struct sink){ write_sample, write_record, injector }) :
			recording_play(recording, injector->reorders, write_record, injector);
	return error_first(error, writer_close(injector->writer, &size));
}

static void injector_free(struct injector *injector)
{
	header_free(&injector->header);
	unwinder_free(&injector->unwinder);
	jit_files_free(&injector->jit);
}

struct error *inject(struct recording *recording, const struct inject_options *options)
{
	SCOPED(injector_free) struct injector injector = { recording, options };
	const char *path = recording->header->path;

	if (recording->header->swap && header_any(recording->header, attr_has_stack_copy))
		return error_new("%s has copies of stacks in the other byte order, which cannot be "
				 "turned round. Run inject on a machine of that kind.",
				 path);
	if (options->unwind && !header_any(recording->header, attr_has_stack_copy))
		return error_new(
			"%s has no stack copies to unwind. Those come from --call-graph dwarf.",
			path);
	if (options->itrace)
		TRY(hwtrace_attach(recording, options->itrace));
	injector.decodes = recording->decoder.play;
	if (options->strip && !injector.decodes)
		return error_new("%s has no hardware trace, so --strip would leave no samples. "
				 "Leave it out.",
				 path);
	return write_all(&injector);
}
