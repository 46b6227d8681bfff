#include "profile/filter.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/topology.h"
#include "replay/feed.h"

#include <math.h>

static struct error *add_file_lines(const char *path, text_vector *names)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, &size);

	if (!text)
		return error_system("cannot read the list %s", path);
	if (strlen(text) < size)
		return error_new("the list %s has NUL bytes, as UTF-16 does. Save it as UTF-8.",
				 path);
	size_t before = names->count;
	for (char *rest = text, *line; (line = text_next_line(&rest));)
		text_split(line, "", names);
	return names->count > before ?
		       NULL :
		       error_new("the list %s is empty. Put one name on each line.", path);
}

struct error *filter_parse_names(const char *list, text_vector *names)
{
	while (list && *list) {
		size_t length = 0;

		for (int depth = 0; list[length] && (depth > 0 || list[length] != ','); length++)
			depth += !!strchr("<(", list[length]) - !!strchr(">)", list[length]);
		/* Brackets that never close, as in operator<<, enclose nothing. */
		if (!list[length] && !strpbrk(list, ">)"))
			length = strcspn(list, ",");
		AUTO_FREE char *entry = copy_text_part(list, length);
		if (text_starts(text_trim(entry), "file://"))
			TRY(add_file_lines(text_trim(entry) + strlen("file://"), names));
		else
			text_split(entry, "", names);
		list += length + (list[length] == ',');
	}
	return NULL;
}

static struct error *parse_ids(const char *list, const char *option, int_vector *ids)
{
	SCOPED(text_vector_free) text_vector words = { 0 };
	int id;

	text_split(list ?: "", ", ", &words);
	vector_foreach(word, &words) {
		if (!text_to_int(*word, &id))
			return error_usage("%s takes numbers with commas between them, not '%s'",
					   option, *word);
		vector_add(ids, id);
	}
	return NULL;
}

/* Seconds with up to nine decimals, exactly; an empty text leaves the value as it is. */
static bool parse_seconds(const char *text, u64 *time)
{
	AUTO_FREE char *whole = copy_text(text);
	char *decimals = whole;
	u64 seconds, fraction = 0;

	if (!*text)
		return true;
	strsep(&decimals, ".");
	if (!text_to_u64(whole, 10, &seconds) || seconds >= ~0ULL / NS_PER_SECOND ||
	    (decimals && *decimals &&
	     (strlen(decimals) > 9 || !text_to_u64(decimals, 10, &fraction))))
		return false;
	for (size_t digits = decimals ? strlen(decimals) : 0; digits < 9; digits++)
		fraction *= 10;
	*time = seconds * NS_PER_SECOND + fraction;
	return true;
}

static bool parse_absolute_range(char *text, struct time_range *range)
{
	const char *start = strsep(&text, ",");

	*range = (struct time_range){ 0, ~0ULL };
	if (!parse_seconds(start, &range->start) || !parse_seconds(text ?: "", &range->end))
		return false;
	range->end = range->end ?: ~0ULL;
	return range->start <= range->end;
}

/* "10%-20%", the second tenth as "10%/2", or the first as "10%". */
static bool parse_percent_range(char *text, struct time_range span, struct time_range *range)
{
	double low = 0, high = strtod(text, &text);
	int slice = 1;

	if (*text++ != '%')
		return false;
	if (*text == '-') {
		low = high;
		high = strtod(text + 1, &text);
		if (!text_equal(text, "%"))
			return false;
	} else if (!*text || (*text == '/' && text_to_int(text + 1, &slice))) {
		low = high * (slice - 1);
		high *= slice;
	} else {
		return false;
	}
	if (!(low >= 0 && low <= high && high <= 100))
		return false;
	range->start = span.start + (u64)round(low / 100 * (double)(span.end - span.start));
	range->end = span.start + (u64)round(high / 100 * (double)(span.end - span.start));
	/* So that neighbouring slices share no sample. */
	range->end -= range->end > range->start && range->end != span.end;
	return true;
}

bool filter_reads_recording(const struct filter_options *options)
{
	return (options->time && strchr(options->time, '%')) || options->switch_on ||
	       options->switch_off || options->slower_than || options->faster_than;
}

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct time_range *)left)->start,
		       ((const struct time_range *)right)->start);
}

static struct error *parse_times(struct filter *filter, const struct filter_options *options,
				 struct recording *recording)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };
	bool relative = strchr(options->time, '%');
	struct time_range span = { 0 }, range;

	if (!(header_sample_type(recording->header) & PERF_SAMPLE_TIME))
		return error_new(
			"the samples in %s have no times, so --time cannot choose among them",
			recording->header->path);
	if (relative)
		TRY(recording_time_span(recording, &span.start, &span.end));
	text_split(options->time, relative ? ", " : " ", &parts);
	vector_foreach(part, &parts) {
		if (!(relative ? parse_percent_range(*part, span, &range) :
				 parse_absolute_range(*part, &range)))
			return error_usage(
				"'%s' is not a time range. Give START,END in seconds as `sear "
				"script` shows them, or a part such as 10%%-20%% or 10%%/2.",
				options->time);
		vector_add(&filter->times, range);
	}
	vector_sort(&filter->times, compare_ranges);
	return NULL;
}

static struct error *parse_states(const char *list, const struct header *header, int_vector *states)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	text_split(list, ",", &names);
	vector_foreach(name, &names) {
		int state = 0;

		while (state < STATE_COUNT && strcasecmp(*name, state_names[state]) != 0)
			state++;
		if (state == STATE_COUNT)
			return error_usage("'%s' is not a state. Use running, blocked or waiting.",
					   *name);
		vector_add(states, state);
	}
	return header_is_wall(header) ?
		       NULL :
		       error_new("%s has no wall-clock time to split by state. Record with --wall.",
				 header->path);
}

static struct error *parse_socket(const char *text, const struct header *header, int_vector *cpus)
{
	SCOPED(free_scoped) topology places = { 0 };
	int socket;

	if (!text_to_int(text, &socket) || cpus->count)
		return error_usage("--socket-filter takes a number, and cannot go with -C");
	topology_from_header(header, 0, &places);
	vector_foreach(place, &places)
		if (place->socket == socket)
			vector_add(cpus, (int)(place - places.items));
	return cpus->count ?
		       NULL :
		       error_new("%s has no socket %d. `sear report --header-only -I` lists them.",
				 header->path, socket);
}

struct error *filter_parse(struct filter *filter, const struct filter_options *options,
			   struct recording *recording)
{
	return filter_parse_for(filter, options, recording->header, recording);
}

struct error *filter_parse_for(struct filter *filter, const struct filter_options *options,
			       const struct header *header, struct recording *recording)
{
	TRY(filter_parse_names(options->comms, &filter->comms));
	TRY(filter_parse_names(options->dsos, &filter->dsos));
	TRY(filter_parse_names(options->symbols, &filter->symbols));
	TRY(parse_ids(options->pids, "--pid", &filter->pids));
	TRY(parse_ids(options->tids, "--tid", &filter->tids));
	if (options->states)
		TRY(parse_states(options->states, header, &filter->states));
	if (options->parallelism &&
	    !text_to_ranges(options->parallelism, MAX_CPUS, &filter->levels))
		return error_usage("'%s' is not a list of numbers of threads such as 1,4-8",
				   options->parallelism);
	if (options->cpus && !text_to_ranges(options->cpus, MAX_CPUS, &filter->cpus))
		return error_usage("'%s' is not a list of CPUs such as 0,2-3", options->cpus);
	if (options->socket)
		TRY(parse_socket(options->socket, header, &filter->cpus));
	if (options->address_range &&
	    !text_to_u64(options->address_range, 0, &filter->address_range))
		return error_usage("--addr-range takes a number of bytes, not '%s'",
				   options->address_range);
	if (!recording && (options->time || filter_reads_recording(options)))
		return error_new("%s has no times to choose samples by. Use a recording.",
				 header->path);
	if (options->switch_on || options->switch_off)
		TRY(filter_find_windows(filter, options, recording));
	if (options->slower_than || options->faster_than)
		TRY(filter_find_calls(filter, options, recording));
	if (filter->cpus.count && !(header_sample_type(header) & PERF_SAMPLE_CPU))
		return error_new("the samples in %s do not say which CPU they ran on. Record with "
				 "--sample-cpu or -a.",
				 header->path);
	return options->time ? parse_times(filter, options, recording) : NULL;
}

void filter_free(struct filter *filter)
{
	text_vector_free(&filter->comms);
	text_vector_free(&filter->dsos);
	text_vector_free(&filter->symbols);
	vector_free(&filter->pids);
	vector_free(&filter->tids);
	vector_free(&filter->cpus);
	vector_free(&filter->levels);
	vector_free(&filter->states);
	vector_free(&filter->times);
	vector_free(&filter->windows);
	vector_free(&filter->calls);
}

static bool allows_number(const int_vector *numbers, int number)
{
	vector_foreach(each, numbers)
		if (*each == number)
			return true;
	return !numbers->count;
}

bool filter_passes_cpu(const struct filter *filter, s32 cpu)
{
	return allows_number(&filter->cpus, cpu);
}

bool filter_passes_parallelism(const struct filter *filter, int level)
{
	return allows_number(&filter->levels, level);
}

bool filter_passes_time(const struct filter *filter, u64 time)
{
	vector_foreach(range, &filter->times)
		if (time >= range->start && time <= range->end)
			return true;
	return !filter->times.count;
}

const struct sample *filter_clip(const struct filter *filter, const struct sample *sample,
				 struct sample *room)
{
	if (!filter->times.count || record_state(sample->record) == STATE_RUNNING)
		return sample;

	u64 counted = sample->time - MIN(sample->period, sample->time);
	*room = *sample;
	room->period = 0;
	vector_foreach(range, &filter->times) {
		u64 start = MAX(range->start, counted), end = MIN(range->end, sample->time);

		if (start < end) {
			room->period += end - start;
			room->time = counted = end;
		}
	}
	return room;
}

bool filter_passes_sample_time(const struct filter *filter, const struct sample *sample)
{
	struct sample room;

	return filter_clip(filter, sample, &room) == sample ?
		       filter_passes_time(filter, sample->time) :
		       room.period > 0;
}

bool filter_passes_thread(const struct filter *filter, s32 pid, s32 tid, const char *comm)
{
	return allows_number(&filter->pids, pid) && allows_number(&filter->tids, tid) &&
	       (!filter->comms.count || (comm && text_vector_has(&filter->comms, comm)));
}

bool filter_passes_code(const struct filter *filter, const struct code_names *code)
{
	const text_vector *dsos = &filter->dsos;
	u64 address, range = MAX(filter->address_range, 1);

	if (dsos->count && !text_vector_has(dsos, code->dso ?: "[unknown]") &&
	    !(code->path && text_vector_has(dsos, code->path)))
		return false;
	vector_foreach(symbol, &filter->symbols) {
		if (code->function && symbol_name_is(code->function, *symbol))
			return true;
		if (text_starts(*symbol, "0x") && text_to_u64(*symbol, 16, &address) &&
		    (code->ip - address < range || code->address_in_dso - address < range))
			return true;
	}
	return !filter->symbols.count;
}

bool filter_passes_site(const struct filter *filter, const struct site *site, const char *function,
			u64 ip)
{
	if (!function && site && site->nameless && !filter->address_range)
		function = site->nameless->name;
	return filter_passes_code(filter,
				  &(struct code_names){ site ? site->binary->name : NULL,
							site ? site->binary->path : NULL, function,
							ip, site ? site->address : ip });
}
