#include "kernel/pmu.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

static void read_pmu(struct pmu *pmu)
{
	AUTO_FREE char *core_cpus = file_read_value("%s/cpus", pmu->directory);
	AUTO_FREE char *uncore_cpus = file_read_value("%s/cpumask", pmu->directory);

	pmu->core = core_cpus || text_equal(pmu->name, "cpu");
	/* SPE lists the CPUs that have it in the same file as an uncore PMU would. */
	pmu->uncore = uncore_cpus && !core_cpus && !text_starts(pmu->name, "arm_spe");
	if (core_cpus || uncore_cpus)
		text_to_ranges(core_cpus ?: uncore_cpus, MAX_CPUS, &pmu->cpus);
}

void pmus_read(const struct host *host, pmu_vector *pmus)
{
	AUTO_FREE char *devices = format_text("%s/bus/event_source/devices", host->sysfs);
	SCOPED(text_vector_free) text_vector names = { 0 };

	file_list(&names, "%s", devices);
	vector_foreach(name, &names) {
		AUTO_FREE char *type_text = file_read_value("%s/%s/type", devices, *name);
		u64 type;

		if (!type_text || !text_to_u64(type_text, 10, &type))
			continue;
		struct pmu pmu = { .name = copy_text(*name),
				   .directory = format_text("%s/%s", devices, *name),
				   .type = (u32)type };
		read_pmu(&pmu);
		vector_add(pmus, pmu);
		/* perf lists the big cores of a hybrid CPU first, and they have the type of raw
		 * events. */
		if (type == PERF_TYPE_RAW) {
			memmove(pmus->items + 1, pmus->items, (pmus->count - 1) * sizeof(pmu));
			pmus->items[0] = pmu;
		}
	}
}

void pmus_free(pmu_vector *pmus)
{
	vector_foreach(pmu, pmus) {
		free(pmu->name);
		free(pmu->directory);
		vector_free(&pmu->cpus);
		vector_foreach(alias, &pmu->vendor_aliases)
			pmu_alias_free(alias);
		vector_free(&pmu->vendor_aliases);
	}
	vector_free(pmus);
}

size_t pmus_count_cores(const pmu_vector *pmus)
{
	size_t count = 0;

	vector_foreach(pmu, pmus)
		count += pmu->core;
	return count;
}

static bool matches_numbered(const char *full, const char *name)
{
	if (strpbrk(name, "*?["))
		return !fnmatch(name, full, 0);
	if (!*name || !text_starts(full, name))
		return false;
	full += strlen(name);
	/* Some drivers number their units by address. */
	if (*full == '_' && full[1])
		return !full[1 + strspn(full + 1,
					strlen(full) > 3 ? "0123456789abcdef" : "0123456789")];
	return !*full || (!isdigit((u8)full[-1]) && !full[strspn(full, "0123456789")]);
}

bool pmu_matches(const struct pmu *pmu, const char *name)
{
	return matches_numbered(pmu->name, name) ||
	       (text_starts(pmu->name, "uncore_") &&
		matches_numbered(pmu->name + strlen("uncore_"), name));
}

struct error *pmu_set_term(const struct pmu *pmu, const char *term, u64 value,
			   struct selector *selector, bool *known)
{
	struct perf_event_attr *attr = &selector->attr;
	AUTO_FREE char *format = file_read_value("%s/format/%s", pmu->directory, term);
	SCOPED(free_scoped) int_vector bits = { 0 };
	char *ranges = format;

	*known = format;
	if (!format)
		return NULL;
	const char *field = strsep(&ranges, ":");
	u64 *word = text_equal(field, "config")	 ? &attr->config :
		    text_equal(field, "config1") ? &attr->config1 :
		    text_equal(field, "config2") ? &attr->config2 :
		    text_equal(field, "config3") ? &selector->config3 :
						   NULL;
	if (!word || !ranges || !text_to_ranges(ranges, 64, &bits))
		return error_new("%s/format/%s names a field that is not supported", pmu->directory,
				 term);
	if (bits.count < 64 && value >> bits.count)
		return error_new("the value is too large for %s, whose maximum is %#llx", term,
				 BIT(bits.count) - 1);
	for (size_t i = 0; i < bits.count; i++)
		*word = (*word & ~BIT(bits.items[i])) | (value >> i & 1) << bits.items[i];
	return NULL;
}

u64 pmu_term_bits(const struct pmu *pmu, const char *term)
{
	struct selector blank = { 0 };
	struct error *error = NULL;
	bool known;

	for (u64 value = 1; !error && value < UINT16_MAX; value = value * 2 + 1)
		error = pmu_set_term(pmu, term, value, &blank, &known);
	error_free(error);
	return blank.attr.config;
}

void pmu_term_names(const struct pmu *pmu, text_vector *names)
{
	file_list(names, "%s/format", pmu->directory);
}

static void add_sysfs_names(const struct pmu *pmu, text_vector *names)
{
	SCOPED(text_vector_free) text_vector files = { 0 };

	file_list(&files, "%s/events", pmu->directory);
	vector_foreach(file, &files)
		if (!text_ends(*file, ".scale") && !text_ends(*file, ".unit") &&
		    !text_ends(*file, ".per-pkg") && !text_ends(*file, ".snapshot"))
			vector_add(names, copy_text(*file));
}

void pmu_alias_names(const struct pmu *pmu, text_vector *names)
{
	add_sysfs_names(pmu, names);
	vector_foreach(alias, &pmu->vendor_aliases)
		vector_add(names, copy_text(alias->name));
}

/* libpfm joins with underscores some parts that perf's names join with dots. */
static bool reads_alike(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (tolower((u8)*a) != tolower((u8)*b) && !(strchr("._", *a) && strchr("._", *b)))
			return false;
	return *a == *b;
}

static const struct pmu_alias *find_vendor_alias(const struct pmu *pmu, const char *name)
{
	const struct pmu_alias *alike = NULL;

	vector_foreach(own, &pmu->vendor_aliases) {
		if (!strcasecmp(own->name, name))
			return own;
		if (!alike && reads_alike(own->name, name))
			alike = own;
	}
	return alike;
}

bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	const struct pmu_alias *own = find_vendor_alias(pmu, name);

	if (own) {
		*alias = (struct pmu_alias){ copy_text(own->name), copy_text(own->terms),
					     copy_text(own->unit), copy_text(own->description),
					     own->scale };
		return true;
	}
	add_sysfs_names(pmu, &names);
	vector_foreach(each, &names) {
		if (strcasecmp(*each, name) != 0)
			continue;
		AUTO_FREE char *scale =
			file_read_value("%s/events/%s.scale", pmu->directory, *each);

		*alias = (struct pmu_alias){
			.name = copy_text(*each),
			.terms = file_read_value("%s/events/%s", pmu->directory, *each) ?:
					 copy_text(""),
			.unit = file_read_value("%s/events/%s.unit", pmu->directory, *each),
		};
		if (!scale || !text_to_double(scale, &alias->scale))
			alias->scale = 1;
		return true;
	}
	return false;
}

bool pmu_has_alias(const struct pmu *pmu, const char *name)
{
	struct pmu_alias alias = { 0 };
	bool found = pmu_find_alias(pmu, name, &alias);

	pmu_alias_free(&alias);
	return found;
}

void pmu_alias_free(struct pmu_alias *alias)
{
	free(alias->name);
	free(alias->terms);
	free(alias->unit);
	free(alias->description);
}
