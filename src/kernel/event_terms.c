#include "kernel/event_terms.h"

#include "base/file.h"
#include "base/text.h"

#define PMU_TYPE_SHIFT 32

/* The events of Arm's architecture that stand for generic ones, as sysfs names them. Of two for
 * one, the first that the core has is taken. */
static const char *const arm_names[][2] = {
	{ "cycles", "cpu_cycles" },
	{ "instructions", "inst_retired" },
	{ "cache-references", "l1d_cache" },
	{ "cache-misses", "l1d_cache_refill" },
	{ "branches", "br_retired" },
	{ "branches", "pc_write_retired" },
	{ "branch-misses", "br_mis_pred" },
	{ "bus-cycles", "bus_cycles" },
	{ "stalled-cycles-frontend", "stall_frontend" },
	{ "stalled-cycles-backend", "stall_backend" },
	{ "L1-dcache-loads", "l1d_cache" },
	{ "L1-dcache-load-misses", "l1d_cache_refill" },
	{ "L1-icache-loads", "l1i_cache" },
	{ "L1-icache-load-misses", "l1i_cache_refill" },
	{ "dTLB-loads", "l1d_tlb" },
	{ "dTLB-load-misses", "l1d_tlb_refill" },
	{ "iTLB-loads", "l1i_tlb" },
	{ "iTLB-load-misses", "l1i_tlb_refill" },
	{ "LLC-loads", "ll_cache_rd" },
	{ "LLC-load-misses", "ll_cache_miss_rd" },
	{ "branch-loads", "br_pred" },
	{ "branch-load-misses", "br_mis_pred" },
};

/* The row of a spelling that starts the text and ends at a dash or the end; -1 if there is none. */
static int take_spelling(const char **text, const char *const (*rows)[CACHE_SPELLINGS], int count)
{
	for (int row = 0; row < count; row++) {
		for (const char *const *spelling = rows[row]; *spelling; spelling++) {
			size_t length = strlen(*spelling);

			if (strncasecmp(*text, *spelling, length) != 0 ||
			    !strchr("-", (*text)[length]))
				continue;
			*text += length + ((*text)[length] == '-' && (*text)[length + 1]);
			return row;
		}
	}
	return -1;
}

static bool parse_cache_name(const char *name, u64 *config)
{
	int cache = take_spelling(&name, cache_names, PERF_COUNT_HW_CACHE_MAX);
	int operation = take_spelling(&name, cache_operation_names, PERF_COUNT_HW_CACHE_OP_MAX);
	int result = take_spelling(&name, cache_result_names, PERF_COUNT_HW_CACHE_RESULT_MAX);

	if (operation < 0)
		operation = take_spelling(&name, cache_operation_names, PERF_COUNT_HW_CACHE_OP_MAX);
	operation = MAX(operation, 0);
	if (cache < 0 || *name || !cache_has_operation((u32)cache, (u32)operation))
		return false;
	*config = (u64)(cache | operation << 8 | MAX(result, 0) << 16);
	return true;
}

bool event_name_parse(const char *name, struct perf_event_attr *attr)
{
	u64 config;

	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (!strcasecmp(name, event->name) ||
		    (event->alias && !strcasecmp(name, event->alias))) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	if (parse_cache_name(name, &config))
		attr->type = PERF_TYPE_HW_CACHE;
	else if (*name == 'r' && text_to_u64(name + 1, 16, &config))
		attr->type = PERF_TYPE_RAW;
	else
		return false;
	attr->config = config;
	return true;
}

void event_cache_names(text_vector *names)
{
	for (u32 cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
		for (u32 i = 0; i < 2 * PERF_COUNT_HW_CACHE_OP_MAX; i++) {
			struct perf_event_attr attr = { .type = PERF_TYPE_HW_CACHE,
							.config =
								cache | i / 2 << 8 | i % 2 << 16 };

			if (cache_has_operation(cache, i / 2))
				vector_add(names, attr_name(&attr, false));
		}
	}
}

bool event_alias_config(const struct pmu *pmu, const char *name, u64 *config)
{
	struct selector blank = { 0 };
	struct pmu_alias alias;

	if (!pmu_find_alias(pmu, name, &alias))
		return false;

	struct error *error = event_alias_apply(&blank, pmu, &alias);
	bool found = !error;
	*config = blank.attr.config;
	error_free(error);
	pmu_alias_free(&alias);
	free(blank.name);
	free(blank.unit);
	return found;
}

static void find_own_code(struct selector *selector, const struct pmu *pmu)
{
	struct perf_event_attr generic;

	if (!pmu_has_alias(pmu, "cpu_cycles") || text_starts(pmu->name, "cpu"))
		return;
	selector->own_code.state = CODE_UNKNOWN;
	selector->own_code.type = pmu->type;
	for (size_t i = 0; i < ARRAY_SIZE(arm_names); i++) {
		if (event_name_parse(arm_names[i][0], &generic) &&
		    attr_is(&selector->attr, generic.type, generic.config) &&
		    event_alias_config(pmu, arm_names[i][1], &selector->own_code.config)) {
			selector->own_code.state = CODE_KNOWN;
			return;
		}
	}
}

void event_use_core(struct selector *selector, const struct pmu *pmu)
{
	if (selector->attr.type == PERF_TYPE_RAW) {
		selector->attr.type = pmu->type;
		return;
	}
	find_own_code(selector, pmu);
	selector->attr.config |= (u64)pmu->type << PMU_TYPE_SHIFT;
}

static bool apply_number(struct selector *selector, const char *term, u64 value)
{
	struct perf_event_attr *attr = &selector->attr;

	if (text_equal(term, "config")) {
		attr->config = value;
	} else if (text_equal(term, "config1")) {
		attr->config1 = value;
	} else if (text_equal(term, "config2")) {
		attr->config2 = value;
	} else if (text_equal(term, "config3")) {
		selector->config3 = value;
	} else if (text_equal(term, "period") || text_equal(term, "freq")) {
		attr->sample_period = value;
		attr->freq = *term == 'f';
		selector->rate_given = true;
	} else if (text_equal(term, "time")) {
		selector->time = value ? CHOICE_YES : CHOICE_NO;
	} else if (text_equal(term, "inherit") || text_equal(term, "no-inherit")) {
		selector->inherit = !value == (*term == 'n') ? CHOICE_YES : CHOICE_NO;
	} else if (text_equal(term, "stack-size")) {
		selector->stacks.copy_size = (u32)ROUND_UP(MIN(value, UINT16_MAX - 7), 8);
	} else if (text_equal(term, "max-stack")) {
		selector->stacks.max_depth = (u16)MIN(value, UINT16_MAX);
	} else {
		return false;
	}
	return true;
}

static struct error *unknown_term(const struct pmu *pmu, const char *term)
{
	static const char general[] = "config,config1,config2,config3,name,period,freq,time,"
				      "call-graph,stack-size,max-stack,inherit,no-inherit";
	SCOPED(text_vector_free) text_vector names = { 0 };
	struct suggestion suggestion = { .word = term };
	AUTO_OUTPUT struct output valid = { 0 };

	if (pmu)
		pmu_term_names(pmu, &names);
	text_split(general, ",", &names);
	vector_foreach(name, &names)
		output_printf(&valid, " %s", *name);
	if (pmu)
		pmu_alias_names(pmu, &names);
	vector_foreach(name, &names)
		suggestion_offer(&suggestion, *name);
	if (suggestion.best)
		return error_new("the term '%s' is not known. Did you mean '%s'?", term,
				 suggestion.best);
	return error_new("the term '%s' is not known. These are:%s", term, output_string(&valid));
}

/* A word without a value may name an event of the PMU. */
static struct error *apply_event_name(struct selector *selector, const struct pmu *pmu,
				      const char *name, bool *known)
{
	struct perf_event_attr named = { 0 };
	struct pmu_alias alias;

	*known = true;
	if (event_name_parse(name, &named) && named.type == PERF_TYPE_RAW) {
		selector->attr.config = named.config;
	} else if (event_name_parse(name, &named) && named.type != PERF_TYPE_SOFTWARE &&
		   pmu->core && (pmu->cpus.count || !pmu_has_alias(pmu, name))) {
		selector->attr.type = named.type;
		selector->attr.config = named.config;
		if (pmu->cpus.count)
			event_use_core(selector, pmu);
	} else if (pmu_find_alias(pmu, name, &alias)) {
		struct error *error = event_alias_apply(selector, pmu, &alias);

		pmu_alias_free(&alias);
		return error;
	} else {
		*known = false;
	}
	return NULL;
}

/* The value is not a number, but the fault may lie in the term. */
static struct error *reject_value(struct selector *selector, const struct pmu *pmu,
				  const char *term)
{
	bool known = apply_number(selector, term, 0);

	if (pmu && !known)
		TRY(pmu_set_term(pmu, term, 0, selector, &known));
	return known ? error_new("the value of '%s' must be a number", term) :
		       unknown_term(pmu, term);
}

/* CoreSight names each of its sinks by a hash. */
static struct error *apply_sink(struct selector *selector, const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *text = file_read_value("%s/sinks/%s", pmu->directory, name);
	u64 hash;
	bool known;

	if (!text || !text_to_u64(text, 16, &hash))
		return error_new("there is no sink '%s'. They are listed in %s/sinks.", name,
				 pmu->directory);
	return pmu_set_term(pmu, "sinkid", hash, selector, &known);
}

static struct error *apply_term(struct selector *selector, const struct pmu *pmu, char *text,
				bool in_alias)
{
	const char *term = text_trim(strsep(&text, "="));
	bool known = false;
	u64 value = 1;

	if (text)
		text = text_trim(text);
	if (text && text_equal(term, "name")) {
		bool quoted = *text == '\'' && text[1] && text_ends(text, "'");

		free(selector->name);
		selector->name = copy_text_part(text + quoted, strlen(text) - (quoted ? 2 : 0));
		return NULL;
	}
	if (pmu && !text && *term == '@')
		return apply_sink(selector, pmu, term + 1);
	if (text && text_equal(term, "call-graph"))
		return stack_choice_parse(text, &selector->stacks);
	/* An alias leaves a term marked "?" for the user to give. */
	if (!*term || (in_alias && text && text_equal(text, "?")))
		return NULL;
	if (text && !text_to_u64(text, 0, &value)) {
		if (pmu && !in_alias && text_equal(term, "event"))
			TRY(apply_event_name(selector, pmu, text, &known));
		return known ? NULL : reject_value(selector, pmu, term);
	}
	/* An alias's own period is only a hint, which the command's rate overrides. */
	if ((in_alias && text_equal(term, "period")) || apply_number(selector, term, value))
		return NULL;
	if (pmu)
		TRY(pmu_set_term(pmu, term, value, selector, &known));
	if (pmu && !known && !text && !in_alias)
		TRY(apply_event_name(selector, pmu, term, &known));
	return known ? NULL : unknown_term(pmu, term);
}

static struct error *apply_list(struct selector *selector, const struct pmu *pmu, const char *terms,
				bool in_alias, size_t *where)
{
	for (*where = 0; terms[*where];) {
		size_t length = 0;

		for (bool quoted = false;
		     terms[*where + length] && (quoted || terms[*where + length] != ','); length++)
			quoted ^= terms[*where + length] == '\'';
		AUTO_FREE char *term = copy_text_part(terms + *where, length);
		TRY(apply_term(selector, pmu, term, in_alias));
		*where += length + (terms[*where + length] == ',');
	}
	return NULL;
}

struct error *event_terms_apply(struct selector *selector, const struct pmu *pmu, const char *terms,
				size_t *where)
{
	return apply_list(selector, pmu, terms, false, where);
}

struct error *event_alias_apply(struct selector *selector, const struct pmu *pmu,
				const struct pmu_alias *alias)
{
	size_t where;

	free(selector->unit);
	selector->unit = alias->unit ? copy_text(alias->unit) : NULL;
	selector->scale = alias->scale;
	selector->needs_precision = pmu->core && (text_equal(alias->name, "mem-loads") ||
						  text_equal(alias->name, "mem-stores"));
	if (text_starts(alias->name, "topdown-") && pmu_has_alias(pmu, "slots"))
		selector->topdown = TOPDOWN_SHARE;
	return apply_list(selector, pmu, alias->terms, true, &where);
}
