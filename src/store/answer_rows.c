#include "store/answer_rows.h"

#include "base/text.h"
#include "store/schema.h"

#define MAPPING_SPACING BIT(36)
#define KERNEL_START 0xffffffff80000000ULL
#define MOST_INLINED 1024
/* Below this share, a fault is not worth a note. */
#define LEAST_NOTED 0.01

#define KEEP(answer, ...) arena_copy(&(answer)->pool.arena, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static s64 string_for(struct answer *answer, const char *text)
{
	const char *own = intern_text(&answer->pool, text);

	if (!pair_map_get(&answer->string_numbers, KEY(own), 0).number) {
		vector_add(&answer->strings, (char *)own);
		pair_map_set(&answer->string_numbers, KEY(own), 0, answer->strings.count);
	}
	return (s64)pair_map_get(&answer->string_numbers, KEY(own), 0).number - 1;
}

void answer_begin(struct answer *answer)
{
	string_for(answer, "");
}

static struct answer_parts *parts_for(struct answer *answer, struct pair_map *map, u64 key)
{
	struct answer_parts *parts = pair_map_get(map, key, 0).pointer;

	if (!parts)
		pair_map_set_pointer(map, key, 0,
				     parts = ARENA_NEW(&answer->pool.arena, struct answer_parts));
	return parts;
}

static struct answer_parts *group_for(struct answer *answer, const char *key)
{
	return parts_for(answer, &answer->groups, KEY(intern_text(&answer->pool, key)));
}

void answer_take_sum(void *context, char *const *cells)
{
	struct answer *answer = context;
	struct answer_sum sum = { cell_number(cells[0]),
				  group_for(answer, cells[1]),
				  { (s64)cell_number(cells[2]), (s64)cell_number(cells[3]) } };

	parts_for(answer, &answer->stacks, sum.stack);
	vector_add(&answer->sums, sum);
}

void answer_take_group(void *context, char *const *cells)
{
	struct answer *answer = context;
	Pprof__Label **labels =
			     ARENA_ARRAY(&answer->pool.arena, Pprof__Label *, answer->keys.count),
		     label = PPROF__LABEL__INIT;

	for (size_t i = 0; i < answer->keys.count; i++) {
		label.key = string_for(answer, answer->keys.items[i]);
		label.str = string_for(answer, cells[i + 1]);
		labels[i] = KEEP(answer, label);
	}
	*group_for(answer, *cells) = (struct answer_parts){ answer->keys.count, labels };
}

static u64 location_number(struct answer *answer, u64 id)
{
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = pair_map_get(&answer->location_numbers, id, 0).number;
	if (!location.id) {
		location.id = answer->locations.count + 1;
		vector_add(&answer->locations, KEEP(answer, location));
		pair_map_set(&answer->location_numbers, id, 0, location.id);
	}
	return location.id;
}

void answer_take_stack(void *context, char *const *cells)
{
	struct answer *answer = context;
	struct answer_parts *stack =
		pair_map_get(&answer->stacks, cell_number(cells[0]), 0).pointer;
	size_t count = 1;

	if (!stack || stack->count)
		return;
	for (const char *at = cells[1]; *at; at++)
		count += *at == ' ';

	u64 *numbers = ARENA_ARRAY(&answer->pool.arena, u64, count);
	*stack = (struct answer_parts){ count, numbers };
	for (const char *at = cells[1]; count--; at++) {
		u64 id = 0;

		for (; *at && *at != ' '; at++)
			id = 10 * id + (u8)(*at - '0');
		*numbers++ = location_number(answer, id);
	}
}

/* As in a pprof file of ours: see export/pprof.c. */
static const Pprof__Mapping *mapping_for(struct answer *answer, char *const *cells, u64 address)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	const char *space = cells[2];

	mapping.filename = string_for(answer, cells[0]);
	mapping.build_id = string_for(answer, cells[1]);

	const Pprof__Mapping *known =
		pair_map_get(&answer->mapping_of, (u64)mapping.filename, (u64)mapping.build_id)
			.constant;
	if (known)
		return known;
	mapping.id = answer->mappings.count + 1;
	mapping.memory_start =
		text_equal(space, SPACE_OTHER)	? address :
		text_equal(space, SPACE_KERNEL) ? KERNEL_START :
		text_equal(space, SPACE_MODULE) ? mapping.id * MAPPING_SPACING + BIT(63) :
						  mapping.id * MAPPING_SPACING;
	vector_add(&answer->mappings, KEEP(answer, mapping));
	known = *vector_last(&answer->mappings);
	pair_map_set_pointer(&answer->mapping_of, (u64)mapping.filename, (u64)mapping.build_id,
			     known);
	return known;
}

static u64 function_for(struct answer *answer, const char *name, const char *raw, const char *file)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.name = string_for(answer, name);
	function.system_name = string_for(answer, raw);
	function.filename = string_for(answer, file);

	u64 names = (u64)function.name << 32 | (u64)function.system_name;
	function.id = pair_map_get(&answer->function_of, names, (u64)function.filename).number;
	if (!function.id) {
		function.id = answer->functions.count + 1;
		vector_add(&answer->functions, KEEP(answer, function));
		pair_map_set(&answer->function_of, names, (u64)function.filename, function.id);
	}
	return function.id;
}

static void add_line(struct answer *answer, Pprof__Location *location, u64 function, u64 number)
{
	Pprof__Line **lines = ARENA_ARRAY(&answer->pool.arena, Pprof__Line *, location->n_line + 1),
		    line = PPROF__LINE__INIT;

	line.function_id = function;
	line.line = (s64)number;
	for (size_t i = 0; i < location->n_line; i++)
		lines[i] = location->line[i];
	lines[location->n_line++] = KEEP(answer, line);
	location->line = lines;
}

/* They come by depth. ClickHouse may have a row twice, until it merges them. */
void answer_take_location(void *context, char *const *cells)
{
	struct answer *answer = context;
	u64 number = pair_map_get(&answer->location_numbers, cell_number(cells[0]), 0).number;
	Pprof__Location *location = number ? answer->locations.items[number - 1] : NULL;

	if (!location || cell_number(cells[1]) != location->n_line ||
	    location->n_line == MOST_INLINED)
		return;
	pair_map_set(&answer->found, number, 0, true);
	location->address = cell_number(cells[5]);
	if (*cells[2]) {
		const Pprof__Mapping *mapping = mapping_for(answer, cells + 2, location->address);

		location->mapping_id = mapping->id;
		location->address += text_equal(cells[4], SPACE_OTHER) ? 0 : mapping->memory_start;
	}
	if (*cells[6])
		add_line(answer, location, function_for(answer, cells[6], cells[7], cells[8]),
			 cell_number(cells[9]));
}

static void add_comment(struct answer *answer, char *text)
{
	s64 number = string_for(answer, text);

	vector_add(&answer->comments, number);
	free(text);
}

static const char *outermost_name(const struct answer *answer, u64 number)
{
	const Pprof__Location *location = answer->locations.items[number - 1];

	if (!location->n_line)
		return "";
	return answer->strings
		.items[answer->functions
			       .items[location->line[location->n_line - 1]->function_id - 1]
			       ->name];
}

static bool is_complete(const struct answer *answer, const struct answer_parts *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		if (!pair_map_get(&answer->found, ((const u64 *)stack->items)[i], 0).number)
			return false;
	return stack->count;
}

static int compare_sums(const void *left, const void *right)
{
	const struct answer_sum *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?: COMPARE(a->values[1], b->values[1]);
}

static void make_samples(struct answer *answer)
{
	double all = 0, cut = 0, nameless = 0;
	u64 missing = 0;

	vector_sort(&answer->sums, compare_sums);
	vector_foreach(sum, &answer->sums) {
		const struct answer_parts *stack = parts_for(answer, &answer->stacks, sum->stack);
		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		double weight = (double)sum->values[1];

		/* Its series has appeared in the middle of the query. */
		if (!sum->group->count)
			continue;
		sample.n_location_id = stack->count;
		sample.location_id = stack->items;
		sample.n_value = ARRAY_SIZE(sum->values);
		sample.value = KEEP(answer, sum->values);
		sample.n_label = sum->group->count;
		sample.label = sum->group->items;
		vector_add(&answer->samples, KEEP(answer, sample));
		all += weight;
		if (!is_complete(answer, stack)) {
			missing += (u64)sum->values[0];
			continue;
		}

		const char *leaf = outermost_name(answer, *sample.location_id),
			   *root = outermost_name(answer, sample.location_id[stack->count - 1]);
		nameless += !*leaf || text_starts(leaf, "0x") ? weight : 0;
		cut += text_equal(root, CUT_FRAME_NAME) ? weight : 0;
	}
	if (cut > all * LEAST_NOTED)
		add_comment(
			answer,
			format_text("Note: %.0f%% of this has stacks that are cut, or was recorded "
				    "without "
				    "-g. `sear record -g` on such a host says why a stack is cut.",
				    100 * cut / all));
	if (nameless > all * LEAST_NOTED)
		add_comment(
			answer,
			format_text("Note: %.0f%% of this is in code for which its host had no "
				    "names. `report -s host,dso,sym` shows where to install them.",
				    100 * nameless / all));
	if (missing)
		add_comment(answer,
			    format_text("Warning: the store lacks the stacks of %llu samples, "
					"as it does for a moment while it is trimmed.",
					missing));
}

static void note_coverage(struct answer *answer)
{
	const struct coverage *coverage = &answer->plan->coverage;

	if (coverage->dropped)
		add_comment(
			answer,
			format_text("Warning: agents dropped %llu samples in or around this time, "
				    "since their spools were full. Raise --spool-size.",
				    coverage->dropped));
	if (coverage->unsampled)
		add_comment(answer, format_text("Warning: up to %.1f s of CPU time are in no "
						"sample. " SHORT_TASKS_ADVICE,
						(double)coverage->unsampled / NS_PER_SECOND));
	if (coverage->lost)
		add_comment(answer,
			    format_text("Warning: the kernel lost %llu samples in this time. "
					"Sample with a larger -m.",
					coverage->lost));
}

static Pprof__ValueType *value_type(struct answer *answer, const char *type, const char *unit)
{
	Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;

	value.type = string_for(answer, type);
	value.unit = string_for(answer, unit);
	return KEEP(answer, value);
}

struct error *answer_finish(struct answer *answer, struct pprof_file **file)
{
	const struct answer_plan *plan = answer->plan;
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__ValueType *types[] = {
		value_type(answer, "samples", "count"),
		value_type(answer, text_equal(plan->measure, TIME_UNIT) ? "cpu" : plan->event,
			   plan->measure)
	};
	double weight = 0, hits = 0;

	note_coverage(answer);
	make_samples(answer);
	add_comment(answer, format_text(PPROF_EVENT_COMMENT "%s", plan->event));
	vector_foreach(sum, &answer->sums) {
		hits += (double)sum->values[0];
		weight += (double)sum->values[1];
	}
	message.period = (s64)(weight / MAX(hits, 1));
	message.n_sample_type = ARRAY_SIZE(types);
	message.sample_type = KEEP(answer, types);
	message.time_nanos = (s64)(plan->coverage.first * NS_PER_SECOND);
	message.duration_nanos = (s64)((plan->coverage.end - plan->coverage.first) * NS_PER_SECOND);
#define HAND_OVER(field, vector)                                               \
	(message.n_##field = answer->vector.count,                             \
	 message.field = arena_copy(&answer->pool.arena, answer->vector.items, \
				    answer->vector.count * sizeof(u64)))
	HAND_OVER(sample, samples);
	HAND_OVER(mapping, mappings);
	HAND_OVER(location, locations);
	HAND_OVER(function, functions);
	HAND_OVER(string_table, strings);
	HAND_OVER(comment, comments);

	Pprof__Profile *kept = KEEP(answer, message);
	return pprof_file_adopt(kept, &answer->pool.arena, plan->name, file);
}

void answer_free(struct answer *answer)
{
	struct pair_map *maps[] = { &answer->groups,	       &answer->stacks,
				    &answer->location_numbers, &answer->string_numbers,
				    &answer->mapping_of,       &answer->function_of };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		pair_map_free(maps[i]);
	pair_map_free(&answer->found);
	text_vector_free(&answer->keys);
	vector_free(&answer->sums);
	vector_free(&answer->strings);
	vector_free(&answer->samples);
	vector_free(&answer->mappings);
	vector_free(&answer->locations);
	vector_free(&answer->functions);
	vector_free(&answer->comments);
	intern_pool_free(&answer->pool);
}
