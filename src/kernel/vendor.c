#include "kernel/vendor.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "kernel/cpu_model.h"

#include <ctype.h>
#include <glob.h>
#include <json-c/json.h>

struct loader {
	pmu_vector *pmus;
	metric_vector *metrics;
	json_object
		*standard; /* by name: the architecture's events, which a model's may refer to */
	const struct host *host;
	const struct pmu *core; /* the only one that the model in hand is for, or NULL */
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
		free(metric->pmu);
	}
	vector_free(metrics);
}

static char *lower_case(const char *text)
{
	char *copy = text_printable(text);

	for (char *at = copy; *at; at++)
		*at = (char)tolower((u8)*at);
	return copy;
}

/* "" if neither the entry nor the standard one that it names has the field. */
static const char *field(const struct loader *loader, json_object *entry, const char *name)
{
	const char *base = json_object_get_string(json_object_object_get(entry, "ArchStdEvent"));
	json_object *value = json_object_object_get(entry, name);

	if (!value && base) {
		AUTO_FREE char *key = lower_case(base);

		value = json_object_object_get(json_object_object_get(loader->standard, key), name);
	}
	return json_object_get_string(value) ?: "";
}

/* Of a list, the first. */
static u64 number_field(const struct loader *loader, json_object *entry, const char *name)
{
	const char *text = field(loader, entry, name);

	return strtoull(text, NULL, strpbrk(text, "xX") ? 16 : 10);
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
		{ "UMask", "umask" },
		{ "CounterMask", "cmask" },
		{ "Invert", "inv" },
		{ "EdgeDetect", "edge" },
		{ "AnyThread", "any" },
		{ "PortMask", "ch_mask" },
		{ "FCMask", "fc_mask" },
		{ "NodeType", "type" },
		{ "RdWrMask", "rdwrmask" },
		{ "EnAllCores", "enallcores" },
		{ "EnAllSlices", "enallslices" },
		{ "SliceId", "sliceid" },
		{ "ThreadMask", "threadmask" },
	};
	/* Intel lists these under its fixed counters, by codes that the kernel does not take. */
	static const char *const fixed[][2] = {
		{ "inst_retired.any", "event=0xc0" },
		{ "inst_retired.any_p", "event=0xc0" },
		{ "cpu_clk_unhalted.ref", "event=0,umask=0x3" },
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
	if (*field(loader, entry, "ConfigCode"))
		output_printf(terms, "config=%#llx", number_field(loader, entry, "ConfigCode"));
	else if (*field(loader, entry, "EventidCode"))
		output_printf(terms, "eventid=%#llx", number_field(loader, entry, "EventidCode"));
	else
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

/* "hisi_sccl,l3c" means hisi_sccl3_l3c7. */
static bool has_unit(const struct pmu *pmu, const char *unit)
{
	static const char *const names[][2] = {
		{ "cbo", "cbox" },     { "sbo", "sbox" },	{ "qpi ll", "qpi" },
		{ "upi ll", "upi" },   { "imph-u", "arb" },	{ "l3pmc", "amd_l3" },
		{ "dfpmc", "amd_df" }, { "umcpmc", "amd_umc" },
	};
	const char *comma = strchr(unit, ',');
	AUTO_FREE char *pattern =
		comma ? format_text("%.*s[0-9]*_%s[0-9]*", (int)(comma - unit), unit, comma + 1) :
			NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unit = text_equal(unit, names[i][0]) ? names[i][1] : unit;
	return pmu_matches(pmu, pattern ?: unit);
}

static bool belongs_to(const struct loader *loader, json_object *entry, const struct pmu *pmu)
{
	AUTO_FREE char *unit = lower_case(field(loader, entry, "Unit"));
	const char *chips = field(loader, entry, "Compat");

	if (!*unit)
		return pmu->core && (!loader->core || pmu == loader->core);
	if (!has_unit(pmu, unit))
		return false;

	AUTO_FREE char *chip = *chips ? file_read_value("%s/identifier", pmu->directory) : NULL;
	return !*chips || (chip && text_matches_whole(chips, chip));
}

static void add_event(const struct loader *loader, json_object *entry)
{
	AUTO_OUTPUT struct output terms = { 0 };

	add_terms(loader, entry, &terms);
	vector_foreach(pmu, loader->pmus) {
		if (!belongs_to(loader, entry, pmu))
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
	const struct pmu *own = NULL;

	if (*field(loader, entry, "EventName"))
		add_event(loader, entry);
	if (!*field(loader, entry, "MetricName") || !*field(loader, entry, "MetricExpr"))
		return;
	vector_foreach(pmu, loader->pmus)
		if ((loader->core || *field(loader, entry, "Unit")) &&
		    belongs_to(loader, entry, pmu))
			own = pmu;
	if (!own && *field(loader, entry, "Compat"))
		return;

	struct metric metric = {
		.pmu = own && own->core ? copy_text(own->name) : NULL,
		.name = text_printable(field(loader, entry, "MetricName")),
		.expression = text_printable(field(loader, entry, "MetricExpr")),
		.description = text_printable(field(loader, entry, "BriefDescription")),
		.groups = text_printable(field(loader, entry, "MetricGroup")),
		.never_grouped = text_equal(constraint, "NO_GROUP_EVENTS"),
		.grouped_without_smt = text_equal(constraint, "NO_GROUP_EVENTS_SMT"),
		.needs_all_counters = strstr(constraint, "NMI"),
	};
	metric.unit = parse_scale_unit(field(loader, entry, "ScaleUnit"), &metric.scale);
	vector_add(loader->metrics, metric);
}

static void add_standard(const struct loader *loader, json_object *entry)
{
	AUTO_FREE char *key =
		lower_case(*field(loader, entry, "EventName") ? field(loader, entry, "EventName") :
								field(loader, entry, "MetricName"));

	json_object_object_add(loader->standard, key, json_object_get(entry));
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

static struct error *read_model(const struct loader *loader, const char *directory, const char *map,
				int cpu)
{
	AUTO_FREE char *model = cpu_model(loader->host, cpu);
	AUTO_FREE char *lines = copy_text(map);

	for (char *rest = lines, *line; (line = text_next_line(&rest));) {
		SCOPED(text_vector_free) text_vector cells = { 0 };

		text_split(line, ",", &cells);
		if (cells.count >= 3 && cpu_model_matches(cells.items[0], model)) {
			AUTO_FREE char *own = format_text("%s/%s", directory, cells.items[2]);

			return read_directory(loader, own, add_entry);
		}
	}
	notice(loader->host->notices,
	       "Note: %s/mapfile.csv has no line for this CPU, %s, so it gives no events. "
	       "PERF_CPUID can name another.",
	       directory, model);
	return NULL;
}

static struct error *read_chips(const struct loader *loader, const char *directory)
{
	AUTO_FREE char *pattern = format_text("%s/*/*/sys", directory);
	SCOPED(globfree) glob_t found = { 0 };

	glob(pattern, GLOB_ONLYDIR, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(read_directory(loader, found.gl_pathv[i], add_entry));
	return NULL;
}

/* Intel's hybrid CPUs have one model, whose entries name their PMU. Arm's have one for each. */
static struct error *read_models(struct loader *loader, const char *directory, const char *map,
				 bool is_arm)
{
	TRY(read_directory(loader, directory, add_standard));
	TRY(read_chips(loader, directory));
	if (!is_arm || pmus_count_cores(loader->pmus) < 2)
		return read_model(loader, directory, map, 0);
	vector_foreach(pmu, loader->pmus) {
		loader->core = pmu;
		if (pmu->core && pmu->cpus.count)
			TRY(read_model(loader, directory, map, *pmu->cpus.items));
	}
	return NULL;
}

struct error *vendor_load(const char *directory, const struct host *host, pmu_vector *pmus,
			  metric_vector *metrics)
{
	struct loader loader = { pmus, metrics, json_object_new_object(), host };
	AUTO_FREE char *model = cpu_model(host, 0);
	bool is_arm = cpu_model_is_arm(model);
	AUTO_FREE char *by_arch = format_text("%s/arch/%s", directory, is_arm ? "arm64" : "x86");
	const char *root = file_exists(by_arch) ? by_arch : directory;
	AUTO_FREE char *map = file_read_value("%s/mapfile.csv", root);
	struct error *error = map ? read_models(&loader, root, map, is_arm) :
				    read_directory(&loader, root, add_entry);

	json_object_put(loader.standard);
	return error;
}
