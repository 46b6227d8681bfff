#include "scripting/script_files.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#define USUAL_HOMES "/usr/lib/perf-core:/usr/libexec/perf-core"

static void list_homes(text_vector *homes)
{
	text_split(getenv("PERF_EXEC_PATH") ?: USUAL_HOMES, ":", homes);
}

struct error *script_find(const char *name, char **path)
{
	SCOPED(text_vector_free) text_vector homes = { 0 };

	*path = copy_text(name);
	list_homes(&homes);
	vector_foreach(home, &homes) {
		if (file_exists(*path) || strchr(name, '/'))
			break;
		free(*path);
		*path = format_text("%s/scripts/python/%s%s", *home, name,
				    text_ends(name, ".py") ? "" : ".py");
	}
	if (text_ends(name, ".pl"))
		return error_new(
			"Perl scripts are not supported. Use Python, or `sear script --json`.");
	return file_exists(*path) ? NULL :
				    error_new("there is no script %s. `sear script -l` lists those "
					      "that are installed.",
					      name);
}

/* The wrapper that perf installs for a script says in a comment what it does. */
static void print_entry(struct output *out, const char *home, const char *name)
{
	AUTO_FREE char *wrapper = file_read_value("%s/scripts/python/bin/%s-report", home, name);
	const char *description = "", *arguments = "";

	for (char *rest = wrapper, *line; (line = text_next_line(&rest));) {
		if (text_starts(line, "# description:"))
			description = text_trim(strchr(line, ':') + 1);
		else if (text_starts(line, "# args:"))
			arguments = text_trim(strchr(line, ':') + 1);
	}
	AUTO_FREE char *usage = format_text("%s %s", name, arguments);
	AUTO_FREE char *entry = format_text("  %-36s %s", usage, description);
	output_printable(out, entry);
	output_char(out, '\n');
}

void scripts_list(struct output *out, struct notices *notices)
{
	SCOPED(text_vector_free) text_vector homes = { 0 };
	bool any = false;

	list_homes(&homes);
	output_text(out, "List of available trace scripts:\n");
	vector_foreach(home, &homes) {
		SCOPED(text_vector_free) text_vector files = { 0 };

		file_list(&files, "%s/scripts/python", *home);
		vector_foreach(file, &files) {
			if (!text_ends(*file, ".py"))
				continue;
			*strrchr(*file, '.') = '\0';
			print_entry(out, *home, *file);
			any = true;
		}
	}
	if (!any)
		notice(notices,
		       "Note: no scripts are installed. Set PERF_EXEC_PATH to a directory that has "
		       "scripts/python, or write one with `sear script -g python`.");
}

/* Names come from the recording, and must not become code. */
static void print_identifier(struct output *out, const char *name)
{
	for (; *name; name++)
		output_char(out, isalnum((u8)*name) ? *name : '_');
}

static void print_handler(struct output *out, const struct tracepoint *tracepoint)
{
	static const char keywords[] =
		" and as assert async await class def del elif except finally from global "
		"import in is lambda nonlocal not or pass raise try with yield ";

	output_text(out, "\n\ndef ");
	print_identifier(out, tracepoint->system);
	output_text(out, "__");
	print_identifier(out, tracepoint->name);
	output_text(
		out,
		"(\n    event_name, context, common_cpu, common_secs, common_nsecs, common_pid, "
		"common_comm,\n    common_callchain,");
	AUTO_OUTPUT struct output shown = { 0 };
	vector_foreach(field, &tracepoint->fields) {
		AUTO_FREE char *word = format_text(" %s ", field->name);
		AUTO_OUTPUT struct output name = { 0 };

		print_identifier(&name, field->name);
		output_text(&name, strstr(keywords, word) ? "_" : "");
		output_printf(out, " %s,", output_string(&name));
		output_printf(&shown, ", %s=%s", name.data, name.data);
	}
	output_printf(out,
		      " perf_sample_dict,\n):\n    show(event_name, common_cpu, common_secs, "
		      "common_nsecs, common_pid, common_comm%s)\n",
		      output_string(&shown));
}

struct error *script_write_starter(struct recording *recording)
{
	AUTO_OUTPUT struct output text = { 0 };

	TRY(recording_read_tracepoints(recording));
	output_text(
		&text,
		"# Run it with: sear script -s " STARTER_NAME "\n"
		"# A handler that is not defined is not called, so delete those that you do not "
		"need.\n"
		"from perf_trace_context import *\nfrom Core import *\nfrom Util import *\n\n\n"
		"def trace_begin():\n    print(\"in trace_begin\")\n\n\n"
		"def trace_end():\n    print(\"in trace_end\")\n\n\n"
		"def show(event, cpu, secs, nsecs, pid, comm, /, **fields):\n"
		"    values = \", \".join(f\"{name}={value}\" for name, value in fields.items())\n"
		"    print(f\"{event:20} {cpu:5} {secs:05}.{nsecs:09} {pid:8} {comm:20} "
		"{values}\")\n\n\n"
		"def process_event(param_dict):\n    sample = param_dict[\"sample\"]\n"
		"    secs, nsecs = divmod(sample[\"time\"], 10**9)\n"
		"    show(param_dict[\"ev_name\"], sample[\"cpu\"], secs, nsecs, sample[\"tid\"], "
		"param_dict[\"comm\"],\n         symbol=param_dict.get(\"symbol\"), "
		"dso=param_dict.get(\"dso\"))\n\n\n"
		"def trace_unhandled(event_name, context, event_fields_dict, perf_sample_dict):\n"
		"    print(event_name, event_fields_dict)\n");
	vector_foreach(event, &recording->header->events)
		if (tracepoint_of(recording->tracepoints, *event))
			print_handler(&text, tracepoint_of(recording->tracepoints, *event));

	AUTO_CLOSE int fd = open(STARTER_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EEXIST)
		return error_new(STARTER_NAME
				 " exists already, and may have your work. Move it away first.");
	if (fd < 0 || !file_write_all(fd, text.data, text.length))
		return error_system("cannot write " STARTER_NAME);
	notice(recording_notices(recording), "generated Python script: " STARTER_NAME);
	return NULL;
}
