#include "cmd/input.h"

struct evlist_settings {
	struct input_settings input;
	bool rates, groups;
};

#define SETTINGS struct evlist_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	FLAG('F', "freq", rates, "show each event's frequency or period"),
	FLAG('g', "group", groups, "show groups in braces"),
	{ 0 },
};

static void print_group(struct output *out, struct event *const *events)
{
	bool braces = events[0]->members > 1;

	if (braces)
		output_printf(out, "%s{", events[0]->group_name ?: "");
	for (u32 i = 0; i < events[0]->members; i++)
		output_printf(out, "%s%s", i ? "," : "", events[i]->name);
	output_text(out, braces ? "}\n" : "\n");
}

static void print_event(struct output *out, const struct evlist_settings *settings,
			const struct event *event)
{
	AUTO_OUTPUT struct output details = { 0 };

	if (settings->input.verbosity)
		attr_print(&details, &event->attr, ", %s: %s");
	else if (settings->rates)
		output_printf(&details, ", sample_%s=%llu", event->attr.freq ? "freq" : "period",
			      event->attr.sample_period);
	if (details.length)
		details.data[0] = ':';
	output_printf(out, "%s%s\n", event->name, output_string(&details));
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct evlist_settings *settings = own_settings;
	struct input_settings input = { .path = settings->input.path,
					.force = settings->input.force };
	SCOPED(recording_close) struct recording recording = { 0 };

	if (settings->groups && (settings->rates || settings->input.verbosity))
		return error_usage("--group cannot go with -F or -v. Choose one.");
	TRY(open_input(invocation, &input, 0, &recording));
	if (!header_is_final(recording.header))
		TRY(reader_skip_all(recording.reader));
	vector_foreach(event, &recording.header->events) {
		if (!settings->groups)
			print_event(invocation->out, settings, *event);
		else if ((*event)->leader == (*event)->index)
			print_group(invocation->out, event);
	}
	reader_warn(recording.reader, recording_notices(&recording));
	return NULL;
}

const struct command evlist_command = {
	.name = "evlist",
	.summary = "list a recording's events",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.pages = true,
};
