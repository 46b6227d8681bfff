/* The performance monitoring units in sysfs: their types, bit layouts and named events. */
#pragma once

#include "base/error.h"
#include "kernel/host.h"
#include "kernel/selector.h"

struct pmu_alias {
	char *name;
	char *terms;
	char *unit, *description; /* may be NULL */
	double scale;
};

struct pmu {
	char *name;
	char *directory;
	u32 type;
	/* Empty when any CPU will do. */
	int_vector cpus;
	bool core; /* it counts the generic hardware events */
	bool uncore; /* it counts for a package, through the CPUs that it lists */
	VECTOR(struct pmu_alias) vendor_aliases;
};

typedef VECTOR(struct pmu) pmu_vector;

void pmus_read(const struct host *host, pmu_vector *pmus);
void pmus_free(pmu_vector *pmus);
/* More than one means a hybrid CPU. */
size_t pmus_count_cores(const pmu_vector *pmus);

/* Whether the name means this PMU: "imc" and "uncore_imc" both mean "uncore_imc_0". */
bool pmu_matches(const struct pmu *pmu, const char *name);

/* Sets the bits that the PMU's format gives to a term. *known says whether it has the term. */
FALLIBLE struct error *pmu_set_term(const struct pmu *pmu, const char *term, u64 value,
				    struct selector *selector, bool *known);
/* The bits of the config that a term takes. */
u64 pmu_term_bits(const struct pmu *pmu, const char *term);
void pmu_term_names(const struct pmu *pmu, text_vector *names);

void pmu_alias_names(const struct pmu *pmu, text_vector *names);
/* Letter case does not matter, nor whether a vendor's name has a dot or an underscore. */
bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias);
bool pmu_has_alias(const struct pmu *pmu, const char *name);
void pmu_alias_free(struct pmu_alias *alias);
