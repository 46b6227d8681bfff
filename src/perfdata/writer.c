#include "perfdata/writer.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/file_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#define TEXT_ALIGNMENT 64
/* perf inflates each compressed record into a buffer of the size that the header gives. */
#define COMPRESS_AT_ONCE (256 * KIB)
#define INFLATE_BUFFER_SIZE (COMPRESS_AT_ONCE + 2 * (RECORD_MAX_SIZE + 1ULL))

struct writer {
	int fd;
	char *name;
	const struct signal_watch *signals;
	struct header *header;
	struct file_header file;
	struct output pending, encoded;
	struct output trace_index; /* the place and size of the record of each piece */
	u64 size; /* of what is on disk */
	bool failed;

	ZSTD_CStream *zstd;
	int level;
	u64 raw_bytes, compressed_bytes;
};

void feature_add_text(struct output *section, const char *text)
{
	size_t length = strlen(text), size = ROUND_UP(length + 1, TEXT_ALIGNMENT);

	output_u32(section, (u32)size);
	output_bytes(section, text, length);
	output_repeat(section, 0, (s64)(size - length));
}

void feature_commit(struct header *header, enum feature feature, struct output *section)
{
	void *copy = arena_copy(&header->pool.arena, section->data, section->length);

	header->features[feature] = cursor_over(copy, section->length, false);
	section->length = 0;
}

/* Always in the size that perf 6.1 knows, whatever the system's headers define. */
static void add_attr(struct output *out, const struct event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.size = PERF_ATTR_SIZE_VER7;
	output_bytes(out, &attr, attr.size);
}

static void add_ids(struct output *out, const struct event *event, size_t most)
{
	output_bytes(out, event->ids.items, MIN(event->ids.count, most) * sizeof(u64));
}

static void describe_events(struct header *header)
{
	AUTO_OUTPUT struct output section = { 0 }, groups = { 0 };
	u32 group_count = 0;

	output_u32(&section, (u32)header->events.count);
	output_u32(&section, PERF_ATTR_SIZE_VER7);
	vector_foreach(each, &header->events) {
		const struct event *event = *each;
		/* In a pipe this must fit in one record, and one id is enough to find the event. */
		size_t ids = header->pipe ? MIN(event->ids.count, 1) : event->ids.count;

		add_attr(&section, event);
		output_u32(&section, (u32)ids);
		feature_add_text(&section, event->name);
		add_ids(&section, event, ids);
		if (event->members < 2)
			continue;
		group_count++;
		feature_add_text(&groups, event->group_name ?: "{anon_group}");
		output_u32(&groups, event->index);
		output_u32(&groups, event->members);
	}
	feature_commit(header, FEATURE_EVENT_DESC, &section);
	output_u32(&section, group_count);
	output_bytes(&section, groups.data, groups.length);
	if (group_count)
		feature_commit(header, FEATURE_GROUP_DESC, &section);
}

static void describe_compression(struct writer *writer)
{
	AUTO_OUTPUT struct output section = { 0 };
	u64 compressed = MAX(writer->compressed_bytes, 1);

	output_u32(&section, 0); /* version */
	output_u32(&section, 1); /* zstd */
	output_u32(&section, (u32)writer->level);
	output_u32(&section, (u32)((writer->raw_bytes + compressed / 2) / compressed));
	output_u32(&section, INFLATE_BUFFER_SIZE);
	feature_commit(writer->header, FEATURE_COMPRESSED, &section);
}

static void add_feature_record(struct output *out, u64 feature, struct cursor section)
{
	if (section.left > RECORD_MAX_SIZE - 32)
		return;
	size_t start = record_begin(out, RECORD_FEATURE, 0);
	output_u64(out, feature);
	output_bytes(out, section.at, section.left);
	record_end(out, start);
}

/* The formats follow their record, and are not counted in its size. */
static void add_tracing_record(struct output *out, struct cursor formats)
{
	size_t start = record_begin(out, RECORD_TRACING_DATA, 0);

	output_u32(out, (u32)ROUND_UP(formats.left, 8));
	record_end(out, start);
	output_bytes(out, formats.at, formats.left);
	output_repeat(out, 0, (s64)(ROUND_UP(formats.left, 8) - formats.left));
}

static struct error *begin_pipe(struct writer *writer, struct output *out)
{
	const struct header *header = writer->header;

	output_u64(out, FILE_MAGIC);
	output_u64(out, PIPE_HEADER_SIZE);
	vector_foreach(event, &header->events) {
		size_t start = record_begin(out, RECORD_ATTR, 0);

		add_attr(out, *event);
		add_ids(out, *event, SIZE_MAX);
		if (out->length - start > RECORD_MAX_SIZE)
			return error_new("the pipe format cannot hold %zu counters of one event. "
					 "Record to a file.",
					 (*event)->ids.count);
		record_end(out, start);
	}
	for (u32 feature = FEATURE_HOSTNAME; feature < FEATURE_COUNT; feature++)
		if (header_has(header, feature))
			add_feature_record(out, feature, header->features[feature]);
	if (header_has(header, FEATURE_TRACING_DATA))
		add_tracing_record(out, header->features[FEATURE_TRACING_DATA]);
	/* One past the last feature tells perf that the header is complete. */
	add_feature_record(out, FEATURE_COUNT, (struct cursor){ 0 });
	return NULL;
}

static void begin_file(struct writer *writer, struct output *out)
{
	const struct header *header = writer->header;
	struct file_header *file = &writer->file;
	struct cursor formats = header->features[FEATURE_TRACING_DATA];
	u64 ids_at = sizeof(*file);

	output_repeat(out, 0, sizeof(*file));
	vector_foreach(event, &header->events)
		add_ids(out, *event, SIZE_MAX);
	*file = (struct file_header){ .magic = FILE_MAGIC,
				      .size = sizeof(*file),
				      .attrs.offset = out->length,
				      .attr_size =
					      PERF_ATTR_SIZE_VER7 + sizeof(struct file_section) };
	vector_foreach(event, &header->events) {
		add_attr(out, *event);
		output_u64(out, ids_at);
		output_u64(out, (*event)->ids.count * sizeof(u64));
		ids_at += (*event)->ids.count * sizeof(u64);
	}
	file->attrs.size = out->length - file->attrs.offset;
	/* A file that is never closed has no features, and its tracepoints need their formats. */
	output_bytes(out, formats.at, formats.left);
	output_repeat(out, 0, (s64)(ROUND_UP(formats.left, 8) - formats.left));
	file->data.offset = out->length;
	memcpy(out->data, file, sizeof(*file));
}

/* Until the features are written, a reader learns the names and the compression from records. */
static void add_stand_ins(struct writer *writer)
{
	struct output *out = &writer->pending;

	if (writer->zstd && !writer->header->pipe)
		add_feature_record(out, FEATURE_COMPRESSED,
				   writer->header->features[FEATURE_COMPRESSED]);
	vector_foreach(event, &writer->header->events) {
		if (!(*event)->ids.count)
			continue;
		size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
		output_u64(out, UPDATE_NAME);
		add_ids(out, *event, 1);
		record_add_text(out, (*event)->name);
		record_end(out, start);
	}
}

static struct error *fail(struct writer *writer)
{
	writer->failed = true;
	return error_writing(writer->name);
}

static struct error *update_header(struct writer *writer)
{
	if (writer->header->pipe ||
	    pwrite(writer->fd, &writer->file, sizeof(writer->file), 0) == sizeof(writer->file))
		return NULL;
	return fail(writer);
}

static struct error *append(struct writer *writer, const struct output *bytes)
{
	if (!signal_watch_write(writer->signals, writer->fd, bytes->data, bytes->length))
		return fail(writer);
	writer->size += bytes->length;
	return NULL;
}

static struct error *begin(struct writer *writer)
{
	AUTO_OUTPUT struct output start = { 0 };

	if (writer->fd < 0)
		return fail(writer);
	describe_events(writer->header);
	if (writer->level) {
		if (!(writer->zstd = ZSTD_createCStream()))
			out_of_memory();
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, writer->level);
		describe_compression(writer);
	}
	if (writer->header->pipe)
		TRY(begin_pipe(writer, &start));
	else
		begin_file(writer, &start);
	TRY(append(writer, &start));
	add_stand_ins(writer);
	return writer_flush(writer);
}

static void release(struct writer *writer)
{
	close_scoped(&writer->fd);
	ZSTD_freeCStream(writer->zstd);
	output_free(&writer->pending);
	output_free(&writer->encoded);
	output_free(&writer->trace_index);
	free(writer->name);
	free(writer);
}

struct error *writer_open_on(int fd, const char *path, const struct signal_watch *signals,
			     struct header *header, int zstd_level, struct writer **writer)
{
	bool standard = text_equal(path, "-");

	header->pipe = standard || lseek(fd, 0, SEEK_CUR) < 0;
	*writer = NEW(struct writer);
	**writer = (struct writer){ .name = copy_text(standard ? "standard output" : path),
				    .signals = signals,
				    .header = header,
				    .level = zstd_level };
	(*writer)->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);

	struct error *error = begin(*writer);
	if (error) {
		release(*writer);
		*writer = NULL;
	}
	return error;
}

struct error *writer_open(const char *path, const struct signal_watch *signals,
			  struct header *header, int zstd_level, struct writer **writer)
{
	AUTO_CLOSE int fd = -1;

	*writer = NULL;
	if (!text_equal(path, "-"))
		TRY(file_claim(path, signals, &fd));
	return writer_open_on(fd < 0 ? STDOUT_FILENO : fd, path, signals, header, zstd_level,
			      writer);
}

struct output *writer_buffer(struct writer *writer)
{
	return &writer->pending;
}

static void compress_run(struct writer *writer, const u8 *bytes, size_t size)
{
	const size_t room = RECORD_MAX_SIZE - sizeof(struct record);
	ZSTD_inBuffer in = { bytes, size, 0 };
	struct output *out = &writer->encoded;

	for (size_t left = size; left;) {
		size_t start = record_begin(out, RECORD_COMPRESSED, 0);
		ZSTD_outBuffer part = { output_room(out, room), room, 0 };

		left = ZSTD_compressStream2(writer->zstd, &part, &in, ZSTD_e_flush);
		if (ZSTD_isError(left))
			out_of_memory();
		out->length += part.pos;
		/* No padding: it would become part of the stream. */
		((struct record *)(out->data + start))->size = (u16)(out->length - start);
		writer->compressed_bytes += part.pos;
	}
	writer->raw_bytes += size;
}

static void compress_pending(struct writer *writer)
{
	const struct block *block = &(struct block){ .data = (const u8 *)writer->pending.data,
						     .size = writer->pending.length };
	size_t done = 0;

	block_foreach(record, block) {
		size_t at = block_index(block, record);
		bool plain = record->type >= RECORD_FIRST_TOOL_TYPE;

		if (plain || at + record->size - done > COMPRESS_AT_ONCE) {
			compress_run(writer, block->data + done, at - done);
			done = at;
		}
		if (plain) {
			output_bytes(&writer->encoded, record, record->size);
			done += record->size;
		}
	}
	compress_run(writer, block->data + done, block->size - done);
}

/* After a failed write: counts the records that did reach the disk, and removes the rest. */
static void keep_whole_records(struct writer *writer, const struct output *bytes)
{
	u64 reached = (u64)lseek(writer->fd, 0, SEEK_CUR) - writer->size;
	const struct block *block = &(struct block){ .data = (const u8 *)bytes->data,
						     .size = MIN(reached, bytes->length) };

	block_foreach(record, block)
		writer->size += record->size;
	if (ftruncate(writer->fd, (off_t)writer->size))
		return; /* Harmless: the header does not count what is left over. */
}

struct error *writer_flush(struct writer *writer)
{
	const struct output *bytes = writer->zstd ? &writer->encoded : &writer->pending;
	struct error *error = NULL;

	if (writer->pending.length && !writer->failed) {
		if (writer->zstd)
			compress_pending(writer);
		error = append(writer, bytes);
		if (error && !writer->header->pipe)
			keep_whole_records(writer, bytes);
		writer->file.data.size = writer->size - writer->file.data.offset;
		error = error_first(error, update_header(writer));
	}
	writer->pending.length = writer->encoded.length = 0;
	return error;
}

struct error *writer_add_trace(struct writer *writer, struct trace_record piece,
			       const struct output *bytes)
{
	TRY(writer_flush(writer));
	if (writer->failed)
		return NULL;
	u64 place = writer->size;
	piece.header = (struct record){ RECORD_AUXTRACE, 0, sizeof(piece) };
	piece.size = ROUND_UP(bytes->length, 8);
	TRY(append(writer, &(struct output){ (char *)&piece, sizeof(piece) }));
	TRY(append(writer, bytes));
	TRY(append(writer, &(struct output){ (char[8]){ 0 }, piece.size - bytes->length }));
	output_u64(&writer->trace_index, place);
	output_u64(&writer->trace_index, sizeof(piece));
	writer->file.data.size = writer->size - writer->file.data.offset;
	return update_header(writer);
}

u64 writer_size(const struct writer *writer)
{
	return writer->size;
}

static void describe_trace(struct writer *writer)
{
	AUTO_OUTPUT struct output section = { 0 };

	output_u64(&section, writer->trace_index.length / sizeof(struct file_section));
	output_bytes(&section, writer->trace_index.data, writer->trace_index.length);
	feature_commit(writer->header, FEATURE_AUXTRACE, &section);
}

static struct error *add_features(struct writer *writer)
{
	const struct header *header = writer->header;
	AUTO_OUTPUT struct output table = { 0 }, sections = { 0 };
	u64 bits = 0;

	if (writer->zstd)
		describe_compression(writer);
	writer->header->features[FEATURE_AUXTRACE] = (struct cursor){ 0 };
	if (writer->trace_index.length)
		describe_trace(writer);
	for (u32 feature = 0; feature < FEATURE_COUNT; feature++)
		bits |= header_has(header, feature) ? BIT(feature) : 0;
	u64 first = writer->size + (u64)__builtin_popcountll(bits) * sizeof(struct file_section);
	for (u32 feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!(bits & BIT(feature)))
			continue;
		output_u64(&table, first + sections.length);
		output_u64(&table, header->features[feature].left);
		output_bytes(&sections, header->features[feature].at,
			     header->features[feature].left);
	}
	TRY(append(writer, &table));
	TRY(append(writer, &sections));
	writer->file.features[0] = bits;
	return update_header(writer);
}

struct error *writer_close(struct writer *writer, u64 *size)
{
	struct error *error = writer_flush(writer);

	if (!writer->failed && !writer->header->pipe)
		error = add_features(writer);
	*size = writer->size;
	release(writer);
	return error;
}
