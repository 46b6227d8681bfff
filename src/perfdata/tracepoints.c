#include "perfdata/tracepoints.h"

#include "base/library.h"
#include "base/text.h"
#include "base/workers.h"

#include <traceevent/event-parse.h>

/* The library trusts a field's place, and a dynamic one's has 16 bits, as has its size. */
#define LAST_FIELD_END (64 * KIB)
#define PADDED_SIZE (3 * LAST_FIELD_END + 8)

struct tracepoints {
	void *library;
	struct tep_handle *tep;
	VECTOR(struct tracepoint *) all;
	struct pair_map by_id;
	bool swap, shows_raw;
	u32 page_size;
	const char *(*find)(void *context, u64 *address);
	void *context;

	pthread_mutex_t mutex; /* for the library and what follows */
	__typeof__(&tep_print_event) print;
	struct trace_seq text;
	u8 *padded;
	char *crash_message; /* the library trusts a format, and works out its arithmetic */
};

static const char *take_text(struct cursor *cursor)
{
	const u8 *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;

	return cursor_text_field(cursor, end ? (u64)(end - cursor->at) + 1 : cursor->left + 1);
}

static struct tracepoint *describe(struct tracepoints *set, struct tep_event *format)
{
	struct tracepoint *made = NEW(struct tracepoint);

	*made = (struct tracepoint){ format->system, format->name, .set = set, .format = format };
	vector_add(&set->all, made);
	for (const struct tep_format_field *it = format->format.common_fields; it; it = it->next)
		if ((u64)(u32)it->offset + (u32)it->size > LAST_FIELD_END)
			return NULL;
	for (const struct tep_format_field *it = format->format.fields; it; it = it->next) {
		if ((u64)(u32)it->offset + (u32)it->size > LAST_FIELD_END)
			return NULL;
		vector_add(&made->fields,
			   (struct tracepoint_field){
				   it->name, (u32)it->offset, (u32)it->size,
				   it->flags & TEP_FIELD_IS_SIGNED, it->flags & TEP_FIELD_IS_STRING,
				   it->flags & TEP_FIELD_IS_ARRAY, it->flags & TEP_FIELD_IS_DYNAMIC,
				   it->flags & TEP_FIELD_IS_RELATIVE, set->swap,
				   it->elementsize == 2 || it->elementsize == 4 ||
						   it->elementsize == 8 ?
					   it->elementsize :
					   1 });
	}
	return made;
}

static void read_formats(struct tracepoints *set, struct cursor *cursor, const char *system)
{
	for (u32 count = cursor_u32(cursor); count-- && !cursor->overrun;) {
		struct cursor text = cursor_part(cursor, cursor_u64(cursor));
		struct tep_event *format = NULL;

		/* A format whose print statement is beyond the library still has its fields. */
		if (text.left)
			LIBRARY_CALL(set->library, tep_parse_format, set->tep, &format,
				     (const char *)text.at, text.left, system);

		struct tracepoint *made = format ? describe(set, format) : NULL;
		if (!made)
			continue;
		made->prints_common = memmem(text.at, text.left, "->common_", strlen("->common_"));
		pair_map_set_pointer(&set->by_id, (u32)format->id, 0, made);
	}
}

/* Lines of the form: 0xADDRESS : "text". The library looks at the last three bytes of any text. */
static void read_strings(struct tracepoints *set, struct cursor strings)
{
	AUTO_FREE char *copy = copy_text_part((const char *)strings.at, strings.left);

	for (char *rest = copy, *line; (line = text_next_line(&rest));) {
		const char *text = strchr(line, '"');

		if (text && strlen(text) > 3)
			LIBRARY_CALL(set->library, tep_register_print_string, set->tep, text,
				     strtoull(line, NULL, 16));
	}
}

static bool read_section(struct tracepoints *set, struct cursor cursor)
{
	static const char magic[] = "\x17\x08\x44tracing";
	const char *start = cursor_bytes(&cursor, strlen(magic));

	take_text(&cursor); /* its version */

	const u8 *sizes = cursor_bytes(&cursor, 2);
	if (!start || !sizes || !text_starts(start, magic))
		return false;
	set->swap = cursor.swap = !!sizes[0] != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	LIBRARY_CALL(set->library, tep_set_file_bigendian, set->tep,
		     sizes[0] ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	LIBRARY_CALL(set->library, tep_set_long_size, set->tep, sizes[1] == 4 ? 4 : 8);
	set->page_size = cursor_u32(&cursor);
	for (int i = 0; i < 2; i++) { /* the layout of ftrace's rings */
		take_text(&cursor);
		cursor_bytes(&cursor, cursor_u64(&cursor));
	}
	read_formats(set, &cursor, "ftrace");
	for (u32 systems = cursor_u32(&cursor); systems-- && !cursor.overrun;)
		read_formats(set, &cursor, take_text(&cursor));
	cursor_bytes(&cursor, cursor_u32(&cursor)); /* kallsyms */

	struct cursor strings = cursor_part(&cursor, cursor_u32(&cursor));
	if (strings.left)
		read_strings(set, strings);
	return !cursor.overrun;
}

static bool read_guarded(struct tracepoints *set, struct cursor section)
{
	BLAME_CRASHES(set->crash_message);
	return read_section(set, section);
}

struct error *tracepoints_read(const struct header *header, struct tracepoints **result)
{
	void *library;

	*result = NULL;
	if (!header_has(header, FEATURE_TRACING_DATA))
		return error_new("%s lacks the formats of its tracepoints, which are written last. "
				 "Record again, and let the recorder finish.",
				 header->path);
	TRY(library_load(LIBRARY_TRACEEVENT, &library));

	struct tracepoints *set = NEW(struct tracepoints);
	*set = (struct tracepoints){ library, LIBRARY_FUNCTION(library, tep_alloc)(),
				     .print = LIBRARY_FUNCTION(library, tep_print_event),
				     .padded = allocate(PADDED_SIZE, 1) };
	if (!set->tep)
		out_of_memory();
	AUTO_FREE char *path = text_printable(header->path);
	set->crash_message =
		format_text("sear: %s is damaged: the format of a tracepoint is malformed, "
			    "or divides by zero. Record again.\n",
			    path);
	LIBRARY_CALL(library, tep_set_loglevel, TEP_LOG_NONE);
	LIBRARY_CALL(library, trace_seq_init, &set->text);
	if (read_guarded(set, header->features[FEATURE_TRACING_DATA])) {
		*result = set;
		return NULL;
	}
	tracepoints_free(set);
	return error_new("%s is damaged: the formats of its tracepoints are malformed. Record "
			 "again.",
			 header->path);
}

static void free_tracepoint(struct tracepoint *tracepoint)
{
	vector_free(&tracepoint->fields);
	free(tracepoint);
}

void tracepoints_free(struct tracepoints *set)
{
	if (!set)
		return;
	LIBRARY_CALL(set->library, trace_seq_destroy, &set->text);
	LIBRARY_CALL(set->library, tep_free, set->tep);
	vector_free_all(&set->all, free_tracepoint);
	pair_map_free(&set->by_id);
	free(set->padded);
	free(set->crash_message);
	free(set);
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
	const struct tracepoints *set = context;

	*module = NULL;
	return (char *)set->find(set->context, address);
}

void tracepoints_name_functions(struct tracepoints *set,
				const char *(*find)(void *context, u64 *address), void *context)
{
	set->find = find;
	set->context = context;
	LIBRARY_CALL(set->library, tep_set_function_resolver, set->tep, name_function, set);
}

const struct tracepoint *tracepoint_of(const struct tracepoints *set, const struct event *event)
{
	return set && attr_is_tracepoint(&event->attr) ?
		       pair_map_get(&set->by_id, event->attr.config, 0).constant :
		       NULL;
}

const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint,
						const char *name)
{
	vector_foreach(field, &tracepoint->fields)
		if (text_equal(field->name, name))
			return field;
	return NULL;
}

u32 tracepoints_page_size(const struct tracepoints *set)
{
	return set->page_size;
}

void tracepoints_show_raw(struct tracepoints *set)
{
	set->shows_raw = true;
}

static void print_raw_field(struct output *out, const struct tracepoint_field *field,
			    struct cursor raw)
{
	struct cursor bytes = tracepoint_field_bytes(field, raw);
	AUTO_OUTPUT struct output text = { 0 };

	if (field->is_text) {
		output_bytes(&text, bytes.at, bytes.left);
		output_printable(out, output_string(&text));
	} else if (field->is_array) {
		for (size_t i = 0; i < bytes.left; i++)
			output_hex(out, bytes.at[i], 2, '0');
	} else {
		output_printf(out, field->is_signed ? "%lld" : "%llu",
			      tracepoint_field_number(field, raw));
	}
}

void tracepoint_print(struct output *out, const struct tracepoint *tracepoint, struct cursor raw)
{
	struct tracepoints *set = tracepoint->set;
	size_t size = MIN(raw.left, LAST_FIELD_END);
	u16 type = (u16)tracepoint->format->id;
	for (size_t i = 0; set->shows_raw && i < tracepoint->fields.count; i++) {
		output_printf(out, " %s=", tracepoint->fields.items[i].name);
		print_raw_field(out, &tracepoint->fields.items[i], raw);
	}
	LOCK(&set->mutex);
	if (set->shows_raw || size < sizeof(type))
		return;
	memcpy(set->padded, raw.at, size);
	/* The library chooses the format by this field, and it must be the one that we checked. */
	type = set->swap ? __builtin_bswap16(type) : type;
	memcpy(set->padded, &type, sizeof(type));
	set->text.len = 0;
	BLAME_CRASHES(set->crash_message);
	set->print(set->tep, &set->text,
		   &(struct tep_record){ .data = set->padded, .size = (int)size }, "%s",
		   TEP_PRINT_INFO);
	if (set->text.len) {
		set->text.buffer[set->text.len - (set->text.buffer[set->text.len - 1] == '\n')] = 0;
		output_printable(out, set->text.buffer);
	}
	memset(set->padded, 0, size);
}

struct cursor tracepoint_field_bytes(const struct tracepoint_field *field, struct cursor raw)
{
	u32 place = field->is_dynamic ? (u32)tracepoint_field_number(field, raw) : 0;
	u32 base = field->is_relative ? field->offset + field->size : 0;

	cursor_bytes(&raw, field->is_dynamic ? base + (place & 0xffff) : field->offset);

	struct cursor bytes = cursor_part(&raw, field->is_dynamic ? place >> 16 : field->size);
	if (field->is_text && bytes.left)
		bytes.left = strnlen((const char *)bytes.at, bytes.left);
	return bytes;
}

void tracepoint_field_print(struct output *out, const struct tracepoint *tracepoint,
			    const struct tracepoint_field *field, struct cursor raw)
{
	AUTO_OUTPUT struct output printed = { 0 };

	if (!field->is_text)
		tracepoint_print(&printed, tracepoint, raw);
	tracepoint_field_pick(out, output_string(&printed), field, raw);
}

void tracepoint_field_pick(struct output *out, const char *printed,
			   const struct tracepoint_field *field, struct cursor raw)
{
	AUTO_FREE char *label = format_text(" %s=", field->name);
	AUTO_FREE char *whole = format_text(" %s", field->is_text ? "" : printed);
	const char *value = strstr(whole, label);

	/* A name from a profiled program may look like a label. */
	if (value && !strstr(value + 1, label))
		output_bytes(out, value + strlen(label), strcspn(value + strlen(label), " ,"));
	else
		print_raw_field(out, field, raw);
}
