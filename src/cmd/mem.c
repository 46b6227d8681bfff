/* `record` and `report`, set up for samples of memory accesses. */
#include "cmd/mem.h"

#include "base/text.h"
#include "hwtrace/hwtrace.h"
#include "kernel/memory_events.h"
#include "profile/trust.h"
#include "render/memory_dump.h"

#define SETTINGS struct mem_settings

static const struct option shared_options[] = {
	FLAG('p', "phys-data", physical, "record, or report, physical addresses"),
	FLAG(0, "data-page-size", page_size, "and the sizes of the pages"),
	TEXT('C', "cpu", cpus, "LIST", "only these CPUs, as in 0,2-3"),
	{ 0 },
};

static const struct option recording_options[] = {
	TEXT('t', "type", types, "LIST", "load, store or both (the default)"),
	OPTION(INT, 0, "ldlat", least_latency, "CYCLES",
	       "only loads that take at least so long (30)"),
	FLAG(0, "page-faults", page_faults,
	     "record the addresses of page faults, which needs no PMU"),
	{ 0 },
};

static const struct option reporting_options[] = {
	FLAG('D', "dump-raw-samples", dump, "print each sample on a line"),
	TEXT('x', "field-separator", report.table.separator, "TEXT", "put this between columns"),
	{ 0 },
};

static const struct option options[] = {
	{ OPTION_TABLE, .table = shared_options },
	{ OPTION_TABLE, .table = recording_options },
	{ OPTION_TABLE, .table = reporting_options },
	INCLUDE(input_options, report.input),
	FLAG('U', "hide-unresolved", report.table.query.hide_unresolved,
	     "only samples that have a symbol"),
	{ 0 },
};

const struct option mem_record_options[] = {
	INCLUDE(record_options, record),
	{ OPTION_TABLE, .table = shared_options },
	{ OPTION_TABLE, .table = recording_options },
	{ 0 },
};

static const struct option mem_report_options[] = {
	INCLUDE(report_options, report),
	{ OPTION_TABLE, .table = shared_options },
	{ OPTION_TABLE, .table = reporting_options },
	{ 0 },
};

static struct error *choose_events(const struct invocation *invocation,
				   const struct mem_settings *settings, text_vector *events)
{
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(text_vector_free) text_vector types = { 0 };
	bool loads = !settings->types, stores = loads;

	text_split(settings->types ?: "", ",", &types);
	vector_foreach(type, &types) {
		if (strcasecmp(*type, "load") != 0 && strcasecmp(*type, "store") != 0)
			return error_usage("the types are load and store, not '%s'", *type);
		*(strcasecmp(*type, "load") ? &stores : &loads) = true;
	}
	if (settings->least_latency < 0)
		return error_usage("--ldlat cannot be negative");
	TRY(open_event_sources(invocation, &sources));
	memory_events_find(event_sources_pmus(&sources), loads, stores,
			   settings->physical || settings->record.physical, settings->least_latency,
			   events);
	if (events->count)
		return NULL;
	return error_new("this machine has no PMU that samples loads and stores, as Intel's PEBS, "
			 "AMD's IBS and Arm's SPE do. Most virtual machines have none.\n"
			 "`sear mem record --page-faults COMMAND` records the address at which "
			 "each page is first touched.\n"
			 "`sear annotate --data-type` estimates from a plain recording which "
			 "members the time goes to.");
}

struct error *mem_record_run(struct invocation *invocation, void *own_settings)
{
	struct mem_settings *settings = own_settings;
	struct record_settings *record = &settings->record;
	word_list *given = &record->sampling.events;
	SCOPED(text_vector_free) text_vector events = { 0 };
	bool lists = given->count == 2 && text_equal(given->items[1], "list");

	if (settings->page_faults)
		vector_add(&events,
			   copy_text(record->sampling.period || record->sampling.frequency ?
					     "page-faults" :
					     "page-faults/period=1/"));
	else if (!given->count || lists)
		TRY(choose_events(invocation, settings, &events));
	vector_foreach(event, &events) {
		if (lists)
			output_printf(invocation->out, "%s\n", *event);
		vector_add(given, "event");
		vector_add(given, *event);
	}
	record->data = record->weight = true;
	record->physical |= settings->physical;
	record->data_page_size |= settings->page_size;
	record->sampling.capture.target.cpus = settings->cpus;
	return lists ? NULL : record_run(invocation, record);
}

static struct error *dump(struct invocation *invocation, struct mem_settings *settings)
{
	struct report_settings *report = &settings->report;
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };
	struct itrace itrace;

	TRY(check_separator(report->table.separator));
	TRY(open_input(invocation, &report->input, READ_TWICE, &recording));
	TRY(itrace_parse(itrace_letters(&report->input), ITRACE_FOR_MEMORY, &itrace));
	recording.hides_trace = report->input.itrace == OPTION_NEGATED;
	if (!recording.hides_trace)
		TRY(hwtrace_attach(&recording, &itrace));
	TRY(filter_parse(&filter, &report->filters, &recording));
	TRY(memory_dump_print(invocation->out, &recording,
			      &(struct memory_dump_options){
				      &filter, report->table.separator, settings->physical,
				      settings->page_size, report->table.query.hide_unresolved }));
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run_report(struct invocation *invocation, void *own_settings)
{
	struct mem_settings *settings = own_settings;
	struct query_options *query = &settings->report.table.query;
	AUTO_FREE char *more_keys = format_text("+%s,%s", settings->physical ? "phys_daddr" : "",
						settings->page_size ? "data_page_size" : "");

	settings->report.filters.cpus = settings->cpus;
	if (settings->dump)
		return dump(invocation, settings);
	settings->report.table.memory = settings->report.input.of_memory = query->show_samples =
		true;
	if (!query->sort && (settings->physical || settings->page_size))
		query->sort = more_keys;
	return report_run(invocation, &settings->report);
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage("say which: `sear mem record COMMAND`, or `sear mem report`");
}

static const struct command mem_record = {
	.name = "mem record",
	.summary = "sample loads and stores, with their addresses and latencies",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = mem_record_options,
	.run = mem_record_run,
	.runs_program = true,
};

static const struct command mem_report = {
	.name = "mem report",
	.summary = "show where the time of memory accesses went",
	.arguments = "[PART OF A NAME]",
	.options = mem_report_options,
	.run = run_report,
};

const struct command mem_command = {
	.name = "mem",
	.summary = "record and report memory accesses",
	.arguments = "record|report [OPTIONS]",
	.options = options,
	DEFAULTS(.report = REPORT_DEFAULTS, .least_latency = USUAL_LATENCY),
	.run = run,
	.subcommands = (const struct command *const[]){ &mem_record, &mem_report, NULL },
	.abbreviates = true,
	.runs_program = true,
};
