#include "cmd/all_commands.h"

#include "base/text.h"

extern const struct command annotate_command, archive_command, buildid_cache_command,
	buildid_list_command, config_command, diff_command, evlist_command, export_command,
	help_command, inject_command, list_command, lock_command, mem_command, probe_command,
	record_command, report_command, run_command, summary_command, sched_command, script_command,
	stat_command, test_command, top_command, trace_command, version_command;

const struct command *const commands[] = {
	&run_command,		&record_command,
	&summary_command,	&report_command,
	&annotate_command,	&top_command,
	&diff_command,		&export_command,
	&mem_command,		&script_command,
	&inject_command,	&sched_command,
	&lock_command,		&trace_command,
	&probe_command,		&stat_command,
	&list_command,		&config_command,
	&evlist_command,	&buildid_list_command,
	&buildid_cache_command, &archive_command,
	&test_command,		&help_command,
	&version_command,	NULL,
};

const struct lacking_command lacking_commands[] = {
	{ "bench", "Time a program of your own with `sear stat -r 10`." },
	{ "c2c", "Use `sear mem record`, and then `sear mem report -s dcacheline,snoop`." },
	{ "daemon", "Run `sear record --switch-output --control` under a service manager." },
	{ "data", "Use `sear script --json` or `sear export`." },
	{ "ftrace", "Add a probe with `sear probe`, and record it." },
	{ "iostat", "Count the uncore's events with `sear stat -a -e`." },
	{ "kallsyms", "Search /proc/kallsyms." },
	{ "kmem", "Use `sear record -g -e kmem:kmalloc`." },
	{ "kvm", "Run sear in the guest, or record the tracepoints `kvm:*`." },
	{ "kwork", "Record the tracepoints `irq:*` and `workqueue:*`." },
	{ "timechart", "Use `sear sched record`, and then `sear export -o chart.html`." },
	{ 0 },
};

struct error *command_find(const char *name, const struct command **command)
{
	struct suggestion suggestion = { .word = name };

	for (const struct command *const *each = commands; *each; each++) {
		*command = *each;
		if (text_equal((*each)->name, name))
			return NULL;
		suggestion_offer(&suggestion, (*each)->name);
	}
	for (const struct lacking_command *each = lacking_commands; each->name; each++)
		if (text_equal(each->name, name))
			return error_new("the command '%s' is not supported. %s", name,
					 each->advice);
	if (suggestion.best)
		return error_new("the command '%s' is not supported. Did you mean '%s'?", name,
				 suggestion.best);
	return error_new("the command '%s' is not supported. `sear help` lists those that are.",
			 name);
}
