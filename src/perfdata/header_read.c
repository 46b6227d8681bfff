#include "perfdata/header_read.h"

#define OLD_HEADER_SIZE offsetof(struct file_header, features)
#define MAX_ATTR_SIZE (4 * KIB)

struct parse {
	struct input *input;
	struct header *header;
	struct file_header file;
	/* Sections do not overlap, so together they are no larger than the file. */
	u64 bytes_left;
	void *section;
};

static bool inside(const struct input *input, struct file_section section)
{
	return section.offset <= input->size && section.size <= input->size - section.offset;
}

static struct file_section cursor_section(struct cursor *cursor)
{
	u64 offset = cursor_u64(cursor);

	return (struct file_section){ offset, cursor_u64(cursor) };
}

/* `named_at` is the offset of the field that gave the section. The bytes last until the next call.
 */
static struct error *load(struct parse *parse, struct file_section section, u64 named_at,
			  const char *what, struct cursor *cursor)
{
	size_t got;

	if (!inside(parse->input, section) || section.size > parse->bytes_left)
		return input_damaged(parse->input, named_at,
				     "%s lie beyond the end of the file, which may be cut short",
				     what);
	parse->bytes_left -= section.size;
	parse->section = reallocate(parse->section, section.size, 1);
	TRY(input_read_all(parse->input, section.offset, parse->section, section.size, &got));
	*cursor = cursor_over(parse->section, got, parse->header->swap);
	return NULL;
}

/* The bitmap is an array of the writer's longs. Every writer sets the hostname bit, which tells
 * their size. */
static void swap_feature_bits(u64 *bits, bool narrow)
{
	for (size_t i = 0; i < FEATURE_BITS / 64; i++) {
		bits[i] = __builtin_bswap64(bits[i]);
		if (narrow)
			bits[i] = bits[i] << 32 | bits[i] >> 32;
	}
}

static struct error *read_file_header(struct parse *parse, u64 size)
{
	struct file_header *file = &parse->file;
	struct cursor cursor = { 0 };

	if (size < OLD_HEADER_SIZE)
		return input_damaged(parse->input, sizeof(u64),
				     "a header cannot be %llu bytes long", size);
	TRY(load(parse, (struct file_section){ 0, MIN(size, sizeof(*file)) }, sizeof(u64),
		 "parts of the header", &cursor));
	cursor_bytes(&cursor, PIPE_HEADER_SIZE);
	file->attr_size = cursor_u64(&cursor);
	file->attrs = cursor_section(&cursor);
	file->data = cursor_section(&cursor);
	cursor_section(&cursor);
	if (cursor.at && cursor.left >= sizeof(file->features))
		memcpy(file->features, cursor.at, sizeof(file->features));
	if (parse->header->swap) {
		u64 first = __builtin_bswap64(file->features[0]);

		swap_feature_bits(file->features, !(first & BIT(FEATURE_HOSTNAME)) &&
							  first & BIT(32 + FEATURE_HOSTNAME));
	}
	return NULL;
}

static struct error *read_event(struct parse *parse, u64 offset)
{
	u64 size = parse->file.attr_size - sizeof(struct file_section);
	struct perf_event_attr attr;
	struct cursor cursor = { 0 };

	TRY(load(parse, (struct file_section){ offset, parse->file.attr_size },
		 offsetof(struct file_header, attrs), "the events", &cursor));
	attr_decode(&cursor, size, &attr);
	struct event *event = header_add_event(parse->header, &attr, NULL);
	TRY(load(parse, cursor_section(&cursor), offset + size, "an event's ids", &cursor));
	while (cursor.left >= sizeof(u64))
		header_add_id(parse->header, event, cursor_u64(&cursor));
	return NULL;
}

static struct error *read_events(struct parse *parse)
{
	const struct file_header *file = &parse->file;

	if (file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    file->attr_size > MAX_ATTR_SIZE)
		return input_damaged(parse->input, offsetof(struct file_header, attr_size),
				     "an event cannot take %llu bytes", file->attr_size);
	u64 count = file->attrs.size / file->attr_size;
	if (!count || count > MAX_EVENTS)
		return input_damaged(parse->input, offsetof(struct file_header, attrs),
				     "it declares %llu events, and the limit is 1 to %d", count,
				     MAX_EVENTS);
	for (u64 i = 0; i < count; i++)
		TRY(read_event(parse, file->attrs.offset + i * file->attr_size));
	return NULL;
}

/* Sets *section to an entry of the feature table, if both lie in the file. */
static struct error *find_feature(struct parse *parse, u64 entry_at, struct file_section *section,
				  bool *found)
{
	u8 entry[sizeof(*section)];
	size_t got;

	TRY(input_read_all(parse->input, entry_at, entry, sizeof(entry), &got));
	struct cursor cursor = cursor_over(entry, got, parse->header->swap);
	*section = cursor_section(&cursor);
	*found = !cursor.overrun && inside(parse->input, *section);
	return NULL;
}

static struct error *read_features(struct parse *parse, enum shortfall *shortfall)
{
	u64 entry_at = parse->file.data.offset + parse->file.data.size;

	for (u32 feature = 0; feature < FEATURE_BITS; feature++) {
		struct file_section section;
		struct cursor cursor = { 0 };
		bool found;

		if (!(parse->file.features[feature / 64] & BIT(feature % 64)))
			continue;
		TRY(find_feature(parse, entry_at, &section, &found));
		if (!found) {
			*shortfall = RECORDING_CUT_IN_FEATURES;
		} else if (feature && feature < FEATURE_COUNT) {
			TRY(load(parse, section, entry_at, "the feature sections", &cursor));
			if (!header_set_feature(parse->header, feature, cursor.at, cursor.left))
				return input_damaged(parse->input, section.offset,
						     "feature section %u is malformed", feature);
		}
		entry_at += sizeof(section);
	}
	return NULL;
}

static struct error *read_sections(struct parse *parse, u64 header_size, enum shortfall *shortfall)
{
	struct file_section *data = &parse->header->data, first_feature;
	bool has_features;

	TRY(read_file_header(parse, header_size));
	TRY(read_events(parse));
	*data = parse->file.data;
	if (data->offset < OLD_HEADER_SIZE || data->offset > parse->input->size)
		return input_damaged(parse->input, offsetof(struct file_header, data),
				     "the records start outside the file, which may be cut short");
	if (!inside(parse->input, *data)) {
		*shortfall = RECORDING_CUT_IN_RECORDS;
		data->size = parse->input->size - data->offset;
		return NULL;
	}
	/* perf writes the size last, so a recorder that was killed leaves 0 and records to the end.
	 */
	TRY(find_feature(parse, data->offset, &first_feature, &has_features));
	if (!data->size && !has_features && data->offset < parse->input->size) {
		*shortfall = RECORDING_UNFINISHED;
		data->size = parse->input->size - data->offset;
		return NULL;
	}
	return read_features(parse, shortfall);
}

/* Our writer has a copy of them between the events and the records. */
static struct error *read_early_formats(struct parse *parse)
{
	static const char magic[] = "\x17\x08\x44tracing";
	u64 start = parse->file.attrs.offset + parse->file.attrs.size;
	struct file_section gap = { start, parse->file.data.offset - start };
	struct cursor cursor = { 0 };

	if (header_has(parse->header, FEATURE_TRACING_DATA) || !inside(parse->input, gap) ||
	    gap.size < strlen(magic) || gap.size > parse->bytes_left)
		return NULL;
	TRY(load(parse, gap, offsetof(struct file_header, data), "the formats", &cursor));
	if (cursor.left == gap.size && !memcmp(cursor.at, magic, strlen(magic)))
		header_set_feature(parse->header, FEATURE_TRACING_DATA, cursor.at, cursor.left);
	return NULL;
}

struct error *header_read(struct input *input, bool seekable, struct header *header,
			  enum shortfall *shortfall)
{
	u64 start[2] = { 0 };
	size_t got;

	TRY(input_read_all(input, 0, start, sizeof(start), &got));
	if (!got)
		return error_new("%s is empty. Record it again.", input->name);
	header->swap = start[0] == __builtin_bswap64(FILE_MAGIC);
	if (got >= 2 && !memcmp(start, "\x1f\x8b", 2))
		return error_new(
			"%s is not a recording: it is compressed with gzip. If it is a "
			"pprof profile, only `report` with a table, `summary`, `diff`, `annotate`, "
			"`export` and `push` read it. Else unpack it.",
			input->name);
	if (got < sizeof(start) || (start[0] != FILE_MAGIC && !header->swap))
		return error_new("%s is not a recording: at offset 0 it lacks the PERFILE2 header. "
				 "Name a file that `sear record` or `perf record` wrote.",
				 input->name);

	u64 size = header->swap ? __builtin_bswap64(start[1]) : start[1];
	header->path = input->name;
	header->modified = input->modified;
	header->pipe = size == PIPE_HEADER_SIZE;
	if (!input->seekable && (seekable || !header->pipe))
		TRY(input_spool(input));
	if (header->pipe)
		return NULL;

	struct parse parse = { .input = input, .header = header, .bytes_left = 2 * input->size };
	struct error *error = read_sections(&parse, size, shortfall) ?: read_early_formats(&parse);
	free(parse.section);
	return error;
}
