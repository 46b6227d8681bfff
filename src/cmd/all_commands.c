#include "cmd/all_commands.h"

#include "base/text.h"

extern const struct command bench_command, c2c_command, data_command, ftrace_command,
	kallsyms_command, kmem_command, kwork_command, timechart_command, agent_command,
	push_command, store_command;
extern const struct command annotate_command, archive_command, buildid_cache_command,
	buildid_list_command, config_command, diff_command, evlist_command, export_command,
	help_command, inject_command, list_command, lock_command, mem_command, probe_command,
	record_command, report_command, run_command, summary_command, sched_command, script_command,
	stat_command, test_command, top_command, trace_command, version_command;

const struct command *const commands[] = {
	&run_command,
	&record_command,
	&summary_command,
	&report_command,
	&annotate_command,
	&top_command,
	&diff_command,
	&export_command,
	&agent_command,
	&push_command,
	&store_command,
	&mem_command,
	&c2c_command,
	&script_command,
	&inject_command,
	&data_command,
	&sched_command,
	&timechart_command,
	&lock_command,
	&kmem_command,
	&kwork_command,
	&trace_command,
	&ftrace_command,
	&probe_command,
	&stat_command,
	&list_command,
	&config_command,
	&evlist_command,
	&buildid_list_command,
	&buildid_cache_command,
	&archive_command,
	&kallsyms_command,
	&bench_command,
	&test_command,
	&help_command,
	&version_command,
	NULL,
};

const struct lacking_command lacking_commands[] = {
	{ "daemon", "Use `sear agent`, for which the package has a systemd unit." },
	{ "iostat", "Count the uncore's events with `sear stat -a -e`." },
	{ "kvm", "Run sear in the guest, or record the tracepoints `kvm:*`." },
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
