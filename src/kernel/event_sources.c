#include "kernel/event_sources.h"

#include "base/text.h"
#include "kernel/libpfm.h"
#include "kernel/tracefs.h"

const pmu_vector *event_sources_pmus(struct event_sources *sources)
{
	if (!sources->pmus_read)
		pmus_read(&sources->host, &sources->pmus);
	sources->pmus_read = true;
	return &sources->pmus;
}

/* With several kinds of core, libpfm must have said which one it means. */
static void add_library_event(void *context, const struct libpfm_event *event)
{
	pmu_vector *pmus = context;

	vector_foreach(pmu, pmus) {
		if (!pmu->core || (pmus_count_cores(pmus) > 1 && pmu->type != event->type))
			continue;
		vector_add(&pmu->vendor_aliases,
			   (struct pmu_alias){ copy_text(event->name), copy_text(event->terms),
					       copy_text(""), copy_text(event->description), 1 });
	}
}

struct error *event_sources_add_vendor_names(struct event_sources *sources)
{
	if (sources->names != NAMES_OF_KERNEL)
		return NULL;
	sources->names = NAMES_OF_LIBPFM;
	if (pmus_count_cores(event_sources_pmus(sources)))
		return libpfm_list(add_library_event, &sources->pmus);
	if (!libpfm_is_forced())
		return NULL;
	vector_add(&sources->pmus,
		   (struct pmu){ .name = copy_text("cpu"),
				 .directory = format_text("%s/bus/event_source/devices/cpu",
							  sources->host.sysfs),
				 .type = PERF_TYPE_RAW,
				 .core = true });
	return libpfm_list(add_library_event, &sources->pmus);
}

struct error *event_sources_tracepoints(struct event_sources *sources, const char *system_pattern,
					const char *name_pattern, text_vector *names)
{
	if (!sources->tracefs)
		TRY(tracefs_find(&sources->host, &sources->tracefs));
	tracefs_list(sources->tracefs, system_pattern, name_pattern, names);
	return NULL;
}

void event_sources_free(struct event_sources *sources)
{
	pmus_free(&sources->pmus);
	metrics_free(&sources->metrics);
	free(sources->tracefs);
}

struct error *event_sources_uprobe(struct event_sources *sources, const char *user,
				   const struct pmu **uprobe)
{
	vector_foreach(pmu, event_sources_pmus(sources))
		if (text_equal(pmu->name, "uprobe")) {
			*uprobe = pmu;
			return NULL;
		}
	return error_new("this kernel has no uprobes, which %s needs. Use one from 4.17 on, with "
			 "CONFIG_UPROBE_EVENTS.",
			 user);
}
