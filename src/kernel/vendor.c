#include "kernel/vendor.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#include <ctype.h>
#include <json-c/json.h>
#include <regex.h>

struct loader {
	pmu_vector *pmus;
	metric_vector *metrics;
	json_object
		*standard; /* by name: the architecture's events, which a model's may refer to */
	struct notices *notices;
};

typedef void entry_visitor(const struct loader *loader, json_object *entry);

void metrics_free(metric_vector *metrics)
{
	vector_foreach(metric, metrics) {
		free(metric->name);
		free(metric->expression);
		free(metric->description);
		free(metric->groups);
		free(metric->unit);
	}
	vector_free(metrics);
}

/* "" if neither the entry nor the standard one that it names has the field. */
static const char *field(const struct loader *loader, json_object *entry, const char *name)
{
	const char *base = json_object_get_string(json_object_object_get(entry, "ArchStdEvent"));
	json_object *value = json_object_object_get(entry, name);

	if (!value && base)
		value = json_object_object_get(json_object_object_get(loader->standard, base),
					       name);
	return json_object_get_string(value) ?: "";
}

static u64 number_field(const struct loader *loader, json_object *entry, const char *name)
{
	return strtoull(field(loader, entry, name), NULL, 0);
}

static char *lower_case(const char *text)
{
	char *copy = text_printable(text);

	for (char *at = copy; *at; at++)
		*at = (char)tolower((u8)*at);
	return copy;
}

/* "100%" or "6.1e-5MiB" */
static char *parse_scale_unit(const char *text, double *scale)
{
	char *unit;

	*scale = strtod(text, &unit);
	if (unit == text)
		*scale = 1;
	return text_printable(unit);
}

static void add_terms(const struct loader *loader, json_object *entry, struct output *terms)
{
	static const char *const names[][2] = {
		{ "UMask", "umask" },	  { "CounterMask", "cmask" }, { "Invert", "inv" },
		{ "EdgeDetect", "edge" }, { "AnyThread", "any" },     { "PortMask", "ch_mask" },
		{ "FCMask", "fc_mask" },  { "ConfigCode", "config" },
	};
	/* Intel lists these under its fixed counters, by codes that the kernel does not take. */
	static const char *const fixed[][2] = {
		{ "inst_retired.any", "event=0xc0" },
		{ "cpu_clk_unhalted.thread", "event=0x3c" },
		{ "cpu_clk_unhalted.core", "event=0x3c" },
		{ "cpu_clk_unhalted.thread_any", "event=0x3c,any=1" },
	};
	u64 msr = number_field(loader, entry, "MSRIndex");

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		if (!strcasecmp(field(loader, entry, "EventName"), fixed[i][0])) {
			output_text(terms, fixed[i][1]);
			return;
		}
	}
	if (!*field(loader, entry, "ConfigCode"))
		output_printf(terms, "event=%#llx",
			      number_field(loader, entry, "EventCode") |
				      number_field(loader, entry, "ExtSel") << 8);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (number_field(loader, entry, names[i][0]))
			output_printf(terms, ",%s=%#llx", names[i][1],
				      number_field(loader, entry, names[i][0]));
	if (msr)
		output_printf(terms, ",%s=%#llx",
			      msr == 0x3f6 ? "ldlat" :
			      msr == 0x3f7 ? "frontend" :
					     "offcore_rsp",
			      number_field(loader, entry, "MSRValue"));
	if (strchr(field(loader, entry, "Filter"), '='))
		output_printf(terms, ",%s", field(loader, entry, "Filter"));
}

static bool belongs_to(const struct pmu *pmu, const char *unit)
{
	static const char *const names[][2] = {
		{ "cbo", "cbox" },     { "sbo", "sbox" },	{ "qpi ll", "qpi" },
		{ "upi ll", "upi" },   { "imph-u", "arb" },	{ "l3pmc", "amd_l3" },
		{ "dfpmc", "amd_df" }, { "umcpmc", "amd_umc" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unit = text_equal(unit, names[i][0]) ? names[i][1] : unit;
	return *unit ? pmu_matches(pmu, unit) : pmu->core;
}

static void add_event(const struct loader *loader, json_object *entry)
{
	AUTO_FREE char *unit = lower_case(field(loader, entry, "Unit"));
	AUTO_OUTPUT struct output terms = { 0 };

	add_terms(loader, entry, &terms);
	vector_foreach(pmu, loader->pmus) {
		if (!belongs_to(pmu, unit))
			continue;
		struct pmu_alias alias = {
			.name = lower_case(field(loader, entry, "EventName")),
			.terms = copy_text(output_string(&terms)),
			.description = text_printable(field(loader, entry, "BriefDescription")),
		};
		alias.unit = parse_scale_unit(field(loader, entry, "ScaleUnit"), &alias.scale);
		vector_add(&pmu->vendor_aliases, alias);
	}
}

static void add_entry(const struct loader *loader, json_object *entry)
{
	const char *constraint = field(loader, entry, "MetricConstraint");

	if (*field(loader, entry, "EventName"))
		add_event(loader, entry);
	if (!*field(loader, entry, "MetricName") || !*field(loader, entry, "MetricExpr"))
		return;

	struct metric metric = {
		.name = text_printable(field(loader, entry, "MetricName")),
		.expression = text_printable(field(loader, entry, "MetricExpr")),
		.description = text_printable(field(loader, entry, "BriefDescription")),
		.groups = text_printable(field(loader, entry, "MetricGroup")),
		.never_grouped = text_equal(constraint, "NO_GROUP_EVENTS"),
		.needs_all_counters = strstr(constraint, "NMI"),
	};
	metric.unit = parse_scale_unit(field(loader, entry, "ScaleUnit"), &metric.scale);
	vector_add(loader->metrics, metric);
}

static void add_standard(const struct loader *loader, json_object *entry)
{
	json_object_object_add(loader->standard,
			       *field(loader, entry, "EventName") ?
				       field(loader, entry, "EventName") :
				       field(loader, entry, "MetricName"),
			       json_object_get(entry));
}

static struct error *read_file(const struct loader *loader, const char *path, entry_visitor *visit)
{
	AUTO_FREE char *text = file_read(path, NULL);
	enum json_tokener_error fault;

	if (!text)
		return error_system("cannot read %s", path);
	json_object *list = json_tokener_parse_verbose(text_skip_bom(text), &fault);
	if (!list)
		return error_new("%s is not valid JSON: %s. Correct or remove it.", path,
				 json_tokener_error_desc(fault));
	for (size_t i = 0;
	     json_object_is_type(list, json_type_array) && i < json_object_array_length(list); i++)
		visit(loader, json_object_array_get_idx(list, i));
	json_object_put(list);
	return NULL;
}

static struct error *read_directory(const struct loader *loader, const char *directory,
				    entry_visitor *visit)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	if (!file_list(&names, "%s", directory))
		return error_system("cannot read the events in %s", directory);
	vector_foreach(name, &names) {
		AUTO_FREE char *path = format_text("%s/%s", directory, *name);

		if (text_ends(*name, ".json"))
			TRY(read_file(loader, path, visit));
	}
	return NULL;
}

/* As mapfile.csv spells it: "GenuineIntel-6-55-4", or on Arm the id without its revision. */
static char *model_id(const struct host *host)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };
	AUTO_FREE char *id = host_cpu_id(host);

	if (getenv("PERF_CPUID"))
		return copy_text(getenv("PERF_CPUID"));
	text_split(id ?: "", ",", &parts);
	if (parts.count != 4)
		return format_text("0x%016llx", strtoull(id ?: "", NULL, 16) & ~0xf0000fULL);
	return format_text("%s-%s-%lX-%lX", parts.items[0], parts.items[1],
			   strtoul(parts.items[2], NULL, 10), strtoul(parts.items[3], NULL, 10));
}

static bool matches_model(const char *pattern, const char *model)
{
	/* A pattern may leave the stepping out. */
	AUTO_FREE char *whole = format_text("^(%s)(-[[:xdigit:]]+)?$", pattern);
	regex_t regex;

	if (regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB | REG_ICASE))
		return false;
	bool matches = !regexec(&regex, model, 0, NULL, 0);
	regfree(&regex);
	return matches;
}

static struct error *read_model(const struct loader *loader, const char *directory, char *map,
				const char *model)
{
	TRY(read_directory(loader, directory, add_standard));
	for (char *line; (line = text_next_line(&map));) {
		SCOPED(text_vector_free) text_vector cells = { 0 };

		text_split(line, ",", &cells);
		if (cells.count >= 3 && matches_model(cells.items[0], model)) {
			AUTO_FREE char *own = format_text("%s/%s", directory, cells.items[2]);

			return read_directory(loader, own, add_entry);
		}
	}
	notice(loader->notices,
	       "Note: %s/mapfile.csv has no line for this CPU, %s, so it gives no events. "
	       "PERF_CPUID can name another.",
	       directory, model);
	return NULL;
}

struct error *vendor_load(const char *directory, const struct host *host, pmu_vector *pmus,
			  metric_vector *metrics)
{
	struct loader loader = { pmus, metrics, json_object_new_object(), host->notices };
	AUTO_FREE char *model = model_id(host);
	AUTO_FREE char *by_arch =
		format_text("%s/arch/%s", directory, text_starts(model, "0x") ? "arm64" : "x86");
	const char *root = file_exists(by_arch) ? by_arch : directory;
	AUTO_FREE char *map = file_read_value("%s/mapfile.csv", root);
	struct error *error = map ? read_model(&loader, root, map, model) :
				    read_directory(&loader, root, add_entry);

	json_object_put(loader.standard);
	return error;
}
