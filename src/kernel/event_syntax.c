#include "kernel/event_syntax.h"

#include "base/text.h"
#include "kernel/event_terms.h"
#include "kernel/trace_pmus.h"
#include "kernel/tracefs.h"
#include "perfdata/header.h"

#include <linux/hw_breakpoint.h>

struct span {
	const char *start;
	size_t length;
};

/* One event as it was typed. A part that is absent has no start. */
struct event_text {
	struct span whole, terms, modifiers;
	char *name;
};

struct parser {
	struct event_sources *sources;
	const char *at;
	const char *fault; /* the character that an error is about */
	selector_vector *selectors;
	bool may_load; /* libpfm */
};

static struct error *fail_at(struct parser *parser, const char *where, struct error *error)
{
	parser->fault = where;
	return error;
}

static struct span take_until(struct parser *parser, const char *stops)
{
	struct span span = { parser->at, strcspn(parser->at, stops) };

	parser->at += span.length;
	return span;
}

static bool take(struct parser *parser, char character)
{
	parser->at += strspn(parser->at, " \t\r\n");
	if (*parser->at != character)
		return false;
	parser->at++;
	parser->at += strspn(parser->at, " \t\r\n");
	return true;
}

static struct selector *add_selector(struct parser *parser, const struct pmu *pmu)
{
	struct selector selector = {
		.attr = { .size = PERF_ATTR_SIZE_VER7, .exclude_guest = 1 },
		.leader = (u32)parser->selectors->count,
		.members = 1,
		.origin = parser->sources->names_parsed,
		.scale = 1,
	};

	if (pmu) {
		selector.attr.type = pmu->type;
		selector.pmu = copy_text(pmu->name);
		selector.uncore = pmu->uncore;
		vector_foreach(cpu, &pmu->cpus)
			vector_add(&selector.cpus, *cpu);
	}
	vector_add(parser->selectors, selector);
	return vector_last(parser->selectors);
}

static struct error *apply_modifiers(struct parser *parser, struct selector *selector,
				     struct span letters, bool for_group)
{
	const char *wrong = selector_modify(selector, letters.start, letters.length, for_group);

	if (!wrong)
		return NULL;
	return fail_at(
		parser, wrong,
		error_new("'%c' is not a modifier here. They are u k h I G H p pp ppp P S D W e.",
			  *wrong));
}

/* Applies the terms and modifiers, and gives the selector the typed text as its name if it has
 * none. */
static struct error *complete(struct parser *parser, struct selector *selector,
			      const struct pmu *pmu, const struct event_text *text)
{
	if (text->terms.start) {
		AUTO_FREE char *terms = copy_text_part(text->terms.start, text->terms.length);
		size_t where;
		struct error *error = event_terms_apply(selector, pmu, terms, &where);

		if (error)
			return fail_at(parser, text->terms.start + where, error);
	}
	if (!selector->name)
		selector->name = copy_text_part(text->whole.start, text->whole.length);
	return apply_modifiers(parser, selector, text->modifiers, false);
}

/* On a hybrid CPU an event without a PMU means one event on each, named after it. */
static void name_after_pmu(struct selector *selector, const struct pmu *pmu,
			   const struct event_text *text)
{
	selector->name =
		format_text("%s/%.*s/", pmu->name, (int)text->whole.length, text->whole.start);
}

static bool is_other_core(const struct parser *parser, const struct pmu *pmu)
{
	return pmu->core && parser->sources->only_core && pmu != parser->sources->only_core;
}

static struct error *add_generic(struct parser *parser, const struct event_text *text,
				 const struct perf_event_attr *named)
{
	const pmu_vector *pmus =
		named->type == PERF_TYPE_SOFTWARE ? NULL : event_sources_pmus(parser->sources);
	bool hybrid = pmus && pmus_count_cores(pmus) > 1;

	for (size_t i = 0; i < (hybrid ? pmus->count : 1); i++) {
		const struct pmu *pmu = hybrid ? &pmus->items[i] : NULL;

		if (pmu && (!pmu->core || is_other_core(parser, pmu)))
			continue;
		struct selector *selector = add_selector(parser, pmu);
		selector->attr.type = named->type;
		selector->attr.config = named->config;
		if (pmu) {
			event_use_core(selector, pmu);
			name_after_pmu(selector, pmu, text);
		}
		TRY(complete(parser, selector, NULL, text));
	}
	return NULL;
}

static struct error *add_pmu_event(struct parser *parser, const struct pmu *pmu,
				   const struct event_text *text)
{
	struct selector *selector = add_selector(parser, pmu);
	const struct trace_pmu *tracer = trace_pmu_named(pmu->name);

	if (text_equal(pmu->name, "intel_bts"))
		return error_new("Intel BTS is not supported. For a trace of branches use "
				 "intel_pt//, and for samples of them, record -b.");
	if (pmu->core && text_equal(text->name, "cpu") && !text_equal(pmu->name, "cpu") &&
	    pmus_count_cores(&parser->sources->pmus) > 1)
		selector->name = format_text("%s%.*s", pmu->name, (int)text->whole.length - 3,
					     text->whole.start + 3);
	if (tracer) {
		selector->traces = tracer->type;
		TRY(tracer->set_defaults(pmu, selector));
	}
	TRY(complete(parser, selector, pmu, text));
	return tracer && tracer->complete ? tracer->complete(pmu, selector) : NULL;
}

static struct error *add_pmu_events(struct parser *parser, const struct event_text *text)
{
	const pmu_vector *pmus = event_sources_pmus(parser->sources);
	bool exact = false;

	vector_foreach(pmu, pmus)
		exact |= text_equal(pmu->name, text->name);
	/* Where no PMU has the name "cpu", it means that of each kind of core. */
	vector_foreach(pmu, pmus)
		if (exact			  ? text_equal(pmu->name, text->name) :
		    text_equal(text->name, "cpu") ? pmu->core && !is_other_core(parser, pmu) :
						    pmu_matches(pmu, text->name))
			TRY(add_pmu_event(parser, pmu, text));
	return NULL;
}

static struct error *add_aliases(struct parser *parser, const struct event_text *text)
{
	const pmu_vector *pmus = event_sources_pmus(parser->sources);

	vector_foreach(pmu, pmus) {
		struct pmu_alias alias;

		if (is_other_core(parser, pmu) || !pmu_find_alias(pmu, text->name, &alias))
			continue;
		struct selector *selector = add_selector(parser, pmu);
		struct error *error = event_alias_apply(selector, pmu, &alias);
		pmu_alias_free(&alias);
		TRY(error);
		if (pmu->core && pmus_count_cores(pmus) > 1)
			name_after_pmu(selector, pmu, text);
		TRY(complete(parser, selector, pmu, text));
	}
	return NULL;
}

static const char *advise_on_vendors(const struct event_sources *sources, const char *name)
{
	if (!strpbrk(name, "._") || strchr(name, ':') || sources->names == NAMES_OF_TABLES)
		return "";
	if (!pmus_count_cores(&sources->pmus))
		return "\nA vendor's event needs a hardware PMU, which this machine lacks.";
	return "\nFor a vendor's event that libpfm lacks, give the kernel's tools/perf/pmu-events "
	       "to "
	       "`sear --pmu-events DIR`.";
}

static struct error *unknown_event(struct parser *parser, const struct event_text *text)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	struct suggestion suggestion = { .word = text->name };
	const struct trace_pmu *tracer = trace_pmu_named(text->name);

	if (tracer)
		return error_new("this machine has no %s. %s", trace_name(tracer->type),
				 tracer->if_missing);
	for (const struct generic_event *event = generic_events; event->name; event++) {
		suggestion_offer(&suggestion, event->name);
		suggestion_offer(&suggestion, event->alias ?: event->name);
	}
	for (enum tool_event tool = TOOL_DURATION; tool <= TOOL_SYSTEM; tool++)
		suggestion_offer(&suggestion, tool_events[tool].name);
	if (strchr(text->name, ':'))
		error_free(event_sources_tracepoints(parser->sources, "*", "*", &names));
	event_cache_names(&names);
	vector_foreach(pmu, event_sources_pmus(parser->sources)) {
		pmu_alias_names(pmu, &names);
		if (text->terms.start)
			suggestion_offer(&suggestion, pmu->name);
	}
	vector_foreach(name, &names)
		suggestion_offer(&suggestion, *name);
	if (suggestion.best)
		return error_new("there is no event '%s'. Did you mean '%s'?", text->name,
				 suggestion.best);
	return error_new(
		"there is no event '%s' on this machine. `sear list` shows those that there are.%s",
		text->name, advise_on_vendors(parser->sources, text->name));
}

static struct error *add_tracepoints(struct parser *parser, const struct event_text *text)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	AUTO_FREE char *system = copy_text_part(text->name, strcspn(text->name, ":"));

	TRY(event_sources_tracepoints(parser->sources, system, text->name + strlen(system) + 1,
				      &names));
	vector_foreach(name, &names) {
		struct selector *selector = add_selector(parser, NULL);

		selector->attr.type = PERF_TYPE_TRACEPOINT;
		selector->attr.config = (u64)tracefs_id(parser->sources->tracefs, *name);
		selector->tracepoint = copy_text(*name);
		selector->name = copy_text(*name);
		TRY(complete(parser, selector, NULL, text));
	}
	return NULL;
}

static struct error *add_tool(struct parser *parser, const struct event_text *text,
			      enum tool_event tool)
{
	struct selector *selector = add_selector(parser, NULL);

	selector->attr.type = PERF_TYPE_SOFTWARE;
	selector->attr.config = PERF_COUNT_SW_DUMMY;
	selector->tool = tool;
	selector->unit = copy_text("ns");
	return complete(parser, selector, NULL, text);
}

static struct error *add_named(struct parser *parser, const struct event_text *text)
{
	size_t before = parser->selectors->count;
	struct perf_event_attr named = { 0 };

	if (event_name_parse(text->name, &named))
		return add_generic(parser, text, &named);
	for (enum tool_event tool = TOOL_DURATION; tool <= TOOL_SYSTEM; tool++)
		if (!strcasecmp(text->name, tool_events[tool].name))
			return add_tool(parser, text, tool);
	if (strchr(text->name, ':'))
		TRY(add_tracepoints(parser, text));
	else if (text->terms.start)
		TRY(add_pmu_events(parser, text));
	if (parser->selectors->count == before)
		TRY(add_aliases(parser, text));
	return parser->selectors->count == before ? unknown_event(parser, text) : NULL;
}

/* Loading libpfm takes some milliseconds, so it waits until a name is unknown. */
static struct error *add_named_or_vendors(struct parser *parser, const struct event_text *text)
{
	size_t before = parser->selectors->count;
	struct error *error = add_named(parser, text);

	if (!error || !parser->may_load || parser->sources->names != NAMES_OF_KERNEL)
		return error;

	struct error *missing = event_sources_add_vendor_names(parser->sources);
	if (missing) {
		if (!text->terms.start || text_starts(text->name, "cpu"))
			error = error_advise(error, "The vendor's events are not known: %s",
					     missing->message);
		error_free(missing);
		return error;
	}
	error_free(error);
	selectors_cut(parser->selectors, before);
	parser->fault = text->whole.start;
	return add_named(parser, text);
}

static struct error *take_terms_and_modifiers(struct parser *parser, struct event_text *text)
{
	if (*parser->at == '/') {
		text->terms.start = ++parser->at;
		for (bool quoted = false; *parser->at && (quoted || *parser->at != '/');
		     parser->at++)
			quoted ^= *parser->at == '\'';
		text->terms.length = (size_t)(parser->at - text->terms.start);
		if (!*parser->at)
			return fail_at(parser, parser->at,
				       error_new("the terms must end with '/'"));
		parser->at++;
	}
	parser->at += *parser->at == ':';
	text->modifiers = take_until(parser, ",{} \t\r\n");
	text->whole.length = (size_t)(parser->at - text->whole.start);
	return NULL;
}

static struct error *take_number(struct parser *parser, const char *what, u64 *number)
{
	struct span digits = take_until(parser, ":/,{} ");
	AUTO_FREE char *text = copy_text_part(digits.start, digits.length);

	return text_to_u64(text, 0, number) ?
		       NULL :
		       fail_at(parser, digits.start,
			       error_new("a breakpoint's %s must be a number", what));
}

static struct error *parse_breakpoint(struct parser *parser, struct event_text *text)
{
	struct selector *selector = add_selector(parser, NULL);
	struct perf_event_attr *attr = &selector->attr;

	attr->type = PERF_TYPE_BREAKPOINT;
	TRY(take_number(parser, "address", &attr->bp_addr));
	if (parser->at[0] == '/' && parser->at[1] >= '0' && parser->at[1] <= '9') {
		parser->at++;
		TRY(take_number(parser, "length", &attr->bp_len));
	}
	if (parser->at[0] == ':' && strspn(parser->at + 1, "rwx"))
		for (parser->at++; *parser->at && strchr("rwx", *parser->at); parser->at++)
			attr->bp_type |= *parser->at == 'r' ? HW_BREAKPOINT_R :
					 *parser->at == 'w' ? HW_BREAKPOINT_W :
							      HW_BREAKPOINT_X;
	attr->bp_type = attr->bp_type ?: HW_BREAKPOINT_RW;
	attr->bp_len = attr->bp_len				?:
			       attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) :
								  HW_BREAKPOINT_LEN_4;
	TRY(take_terms_and_modifiers(parser, text));
	return complete(parser, selector, NULL, text);
}

/* After a colon come modifiers, or else the rest of a tracepoint's name. */
static bool tracepoint_follows(const struct parser *parser, struct span name)
{
	AUTO_FREE char *word = copy_text_part(name.start, name.length);
	size_t length = *parser->at == ':' ? strcspn(parser->at + 1, ":/,{} \t\r\n") : 0;

	return length > strspn(parser->at + !!length, "ukhIGHpPSDWe") &&
	       !event_name_parse(word, &(struct perf_event_attr){ 0 }) && !strchr(word, '.');
}

static struct error *parse_event(struct parser *parser)
{
	struct event_text text = { .whole.start = parser->at };
	struct span name_span = take_until(parser, ":/,{} \t\r\n");

	parser->sources->names_parsed++;
	parser->fault = text.whole.start;
	if (!name_span.length)
		return error_new("an event's name is missing");
	if (text_starts(name_span.start, "mem:")) {
		parser->at++;
		return parse_breakpoint(parser, &text);
	}
	if (tracepoint_follows(parser, name_span)) {
		parser->at++;
		name_span.length += 1 + take_until(parser, ":/,{} \t\r\n").length;
	}

	AUTO_FREE char *name = copy_text_part(name_span.start, name_span.length);
	text.name = name;
	TRY(take_terms_and_modifiers(parser, &text));
	return add_named_or_vendors(parser, &text);
}

static struct error *parse_group(struct parser *parser, struct span name)
{
	size_t first = parser->selectors->count;

	do
		TRY(parse_event(parser));
	while (take(parser, ','));
	if (!take(parser, '}'))
		return fail_at(parser, parser->at, error_new("the group must end with '}'"));
	if (take(parser, ':')) {
		struct span letters = take_until(parser, ",{} \t\r\n");

		for (size_t i = first; i < parser->selectors->count; i++)
			TRY(apply_modifiers(parser, &parser->selectors->items[i], letters, true));
	}
	AUTO_FREE char *group_name = copy_text_part(name.start, name.length);
	selectors_group(parser->selectors, first, text_trim(group_name));
	return NULL;
}

static struct error *parse_list(struct parser *parser)
{
	do {
		const char *start = parser->at += strspn(parser->at, " \t\r\n");
		struct span name = take_until(parser, ":/,{}");

		if (take(parser, '{')) {
			TRY(parse_group(parser, name));
		} else {
			parser->at = start;
			TRY(parse_event(parser));
		}
		if (parser->selectors->count > MAX_EVENTS)
			return error_new("this passes the limit of %d events", MAX_EVENTS);
	} while (take(parser, ','));
	return *parser->at ?
		       fail_at(parser, parser->at, error_new("a comma or the end must come here")) :
		       NULL;
}

static struct error *parse(struct event_sources *sources, const char *text,
			   selector_vector *selectors, bool may_load)
{
	struct parser parser = { sources, text, text, selectors, may_load };
	struct error *cause = parse_list(&parser);

	if (!cause)
		return NULL;
	struct error *error = error_usage("bad event: %s\n    %s\n    %*s^", cause->message, text,
					  (int)(parser.fault - text), "");
	error_free(cause);
	return error;
}

struct error *events_parse(struct event_sources *sources, const char *text,
			   selector_vector *selectors)
{
	return parse(sources, text, selectors, true);
}

struct error *events_parse_known(struct event_sources *sources, const char *text,
				 selector_vector *selectors)
{
	return parse(sources, text, selectors, false);
}
