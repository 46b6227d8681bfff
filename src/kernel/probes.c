#include "kernel/probes.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *list_path(const char *tracefs, bool in_kernel)
{
	return format_text("%s/%cprobe_events", tracefs, in_kernel ? 'k' : 'u');
}

static struct error *refusal(const char *path, bool in_kernel)
{
	if (errno == EACCES || errno == EPERM || errno == EROFS)
		return error_advise(error_system("cannot open %s", path), "%s",
				    geteuid() ?
					    "Probes need root." :
					    "Probes need a tracefs that is mounted for writing, "
					    "and a kernel that is not locked down.");
	if (errno != ENOENT)
		return error_system("cannot open %s", path);
	return error_new("this kernel has no %s",
			 in_kernel ? "kprobes (CONFIG_KPROBE_EVENTS). Probe a program with -x, or "
				     "use a tracepoint from `sear list`." :
				     "uprobes. Use one that is built with CONFIG_UPROBE_EVENTS.");
}

/* Such as "p:group/name /bin/sh:0x1234 first=%di". */
static void add_listed(char *line, bool in_kernel, probe_event_vector *probes)
{
	char *head = strsep(&line, " "), *colon = strchr(head, ':'), *slash = strchr(head, '/');
	const char *place = strsep(&line, " ");

	if (!colon || !slash || !place)
		return;
	*slash = ':';
	vector_add(probes, (struct probe_event){ in_kernel, *head == 'r', copy_text(colon + 1),
						 copy_text(place), copy_text(line ?: "") });
}

struct error *probes_list(const char *tracefs, probe_event_vector *probes)
{
	for (int in_kernel = 0; in_kernel < 2; in_kernel++) {
		AUTO_FREE char *path = list_path(tracefs, in_kernel);
		AUTO_FREE char *text = file_read(path, NULL);

		if (!text && errno != ENOENT)
			return refusal(path, in_kernel);
		for (char *rest = text, *line; text && (line = text_next_line(&rest));)
			add_listed(line, in_kernel, probes);
	}
	return NULL;
}

void probes_free(probe_event_vector *probes)
{
	vector_foreach(probe, probes) {
		free(probe->event);
		free(probe->place);
		free(probe->arguments);
		free(probe->typed);
	}
	vector_free(probes);
}

static char *line_of(const struct probe_event *probe, char verb)
{
	int group = (int)strcspn(probe->event, ":");
	const char *place = verb == '-' ? "" : probe->place;
	const char *arguments = verb == '-' ? "" : probe->arguments;

	return format_text("%c:%.*s/%s %s%s%s", verb, group, probe->event, probe->event + group + 1,
			   place, *arguments ? " " : "", arguments);
}

char *probe_definition(const struct probe_event *probe)
{
	return line_of(probe, probe->on_return ? 'r' : 'p');
}

/* To open the list without O_APPEND could empty it. */
static struct error *command(const char *tracefs, const struct probe_event *probe, char verb)
{
	AUTO_FREE char *path = list_path(tracefs, probe->in_kernel);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	AUTO_FREE char *words = line_of(probe, verb), *line = format_text("%s\n", words);

	if (fd < 0)
		return refusal(path, probe->in_kernel);
	if (file_write_all(fd, line, strlen(line)))
		return NULL;
	return error_advise(
		error_system("the kernel refused `%s`", text_trim(line)), "%s",
		errno == EBUSY ?
			"End the recording that uses the probe." :
			"Check the place and the arguments; error_log in tracefs says more.");
}

struct error *probe_add(const char *tracefs, const struct probe_event *probe)
{
	return command(tracefs, probe, probe->on_return ? 'r' : 'p');
}

struct error *probe_delete(const char *tracefs, const struct probe_event *probe)
{
	return command(tracefs, probe, '-');
}
