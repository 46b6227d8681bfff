#include "kernel/function_tracer.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMOVAL_TRIES 200
#define REMOVAL_PAUSE_US 10000

static bool write_file(const char *directory, const char *name, const char *value, int flags)
{
	AUTO_FREE char *path = format_text("%s/%s", directory, name);
	AUTO_FREE char *line = format_text("%s\n", value);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | flags);

	return fd >= 0 && (!*value || file_write_all(fd, line, strlen(line)));
}

static bool has_tracer(const char *directory, const char *name)
{
	AUTO_FREE char *list = file_read_value("%s/available_tracers", directory);
	SCOPED(text_vector_free) text_vector names = { 0 };

	text_split(list ?: "", " ", &names);
	return text_vector_has(&names, name);
}

struct error *function_tracer_check(const char *tracefs, const char *name)
{
	if (geteuid())
		return error_new("the kernel's function tracer needs root. Use sudo.");
	if (has_tracer(tracefs, name))
		return NULL;
	return error_new("this kernel has no %s tracer (CONFIG_FUNCTION_%sTRACER). Put a probe on "
			 "a function with `sear probe`, and record that.",
			 name, text_equal(name, "function") ? "" : "GRAPH_");
}

/* An empty list reads as a comment, or as "no pid". */
static bool is_empty_list(const char *directory, const char *file)
{
	AUTO_FREE char *text = file_read_value("%s/%s", directory, file);

	return !text || !*text || *text == '#' || text_equal(text, "no pid");
}

static struct error *borrow_main(struct function_tracer *tracer, const char *tracefs)
{
	static const char *const lists[] = { "set_ftrace_pid",	   "set_ftrace_filter",
					     "set_ftrace_notrace", "set_graph_function",
					     "set_graph_notrace",  "set_event" };
	AUTO_FREE char *current = file_read_value("%s/current_tracer", tracefs),
		       *path = format_text("%s/README", tracefs);
	bool is_idle = text_equal(current ?: "", "nop");

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		is_idle &= is_empty_list(tracefs, lists[i]);
	tracer->lock = open(path, O_RDONLY | O_CLOEXEC);
	if (!is_idle || flock(tracer->lock, LOCK_EX | LOCK_NB))
		return error_new("on this kernel that needs the main tracer, which is in use: see "
				 "current_tracer and the set_* files in %s. End that tracing "
				 "first, or use `-t function`.",
				 tracefs);
	return NULL;
}

/* As in "7 (expanded: 1408)". */
static char *value_to_restore(const char *directory, const struct tracer_setting *setting)
{
	AUTO_FREE char *text =
		setting->is_list ? NULL : file_read_value("%s/%s", directory, setting->file);
	const char *size = text ? strstr(text, "expanded: ") : NULL;

	return size ? format_text("%ld", strtol(size + strlen("expanded: "), NULL, 10)) :
		      copy_text(text ?: "");
}

/* The tracer goes first, or to clear its filters would trace every function. Some of the options
 * are common to all instances. */
static void restore(const char *directory, bool is_instance, const tracer_setting_vector *settings,
		    const text_vector *values)
{
	write_file(directory, "tracing_on", "0", 0);
	write_file(directory, "current_tracer", "nop", O_TRUNC);
	for (size_t i = settings->count; i--;)
		write_file(directory, settings->items[i].file, *vector_at(values, i), O_TRUNC);
	for (int tries = REMOVAL_TRIES;
	     is_instance && rmdir(directory) && errno == EBUSY && tries--;)
		usleep(REMOVAL_PAUSE_US);
}

/* It has our signals blocked, and a session of its own. */
static struct error *start_restorer(struct function_tracer *tracer, bool is_instance,
				    const tracer_setting_vector *settings)
{
	SCOPED(text_vector_free) text_vector values = { 0 };
	int ends[2];

	vector_foreach(setting, settings) {
		char *value = value_to_restore(tracer->directory, setting);

		vector_add(&values, value);
	}
	if (pipe2(ends, O_CLOEXEC))
		return error_system("cannot make a pipe");
	tracer->restorer_pid = fork();
	if (!tracer->restorer_pid) {
		close(ends[1]);
		setsid();
		while (TEMP_FAILURE_RETRY(read(ends[0], &(char){ 0 }, 1)) > 0)
			;
		restore(tracer->directory, is_instance, settings, &values);
		_exit(0);
	}
	close(ends[0]);
	tracer->restorer = ends[1];
	return tracer->restorer_pid < 0 ? error_system("cannot start a process") : NULL;
}

static struct error *apply(const char *directory, const struct tracer_setting *setting)
{
	if (write_file(directory, setting->file, setting->value,
		       setting->is_list ? O_APPEND : O_TRUNC))
		return NULL;
	if (errno == EINVAL && setting->is_list && !text_ends(setting->file, "_pid"))
		return error_new(
			"no function that can be traced matches '%s'. `sear ftrace -F` lists them.",
			setting->value);
	return error_advise(error_system("the kernel refuses '%s' for %s in tracefs",
					 setting->value, setting->file),
			    "%s",
			    errno == EPERM || errno == ENODEV ?
				    "It may be locked down, or have kernel.ftrace_enabled at 0." :
				    "Leave out the option that asks for it.");
}

struct error *function_tracer_open(struct function_tracer *tracer, const char *tracefs,
				   const char *name, const tracer_setting_vector *settings)
{
	AUTO_VECTOR(struct tracer_setting) all = { 0 };
	bool is_instance = true;

	*tracer = (struct function_tracer){ format_text("%s/instances/sear-%d", tracefs, getpid()),
					    -1, -1, -1 };
	vector_add(&all, (struct tracer_setting){ "tracing_on", "0" });
	vector_foreach(setting, settings) {
		is_instance &= !setting->is_global;
		vector_add(&all, *setting);
	}
	if (is_instance && mkdir(tracer->directory, 0700))
		return error_system("cannot make the tracing instance %s", tracer->directory);
	if (!is_instance || !has_tracer(tracer->directory, name)) {
		rmdir(tracer->directory);
		free(tracer->directory);
		tracer->directory = copy_text(tracefs);
		is_instance = false;
		TRY(borrow_main(tracer, tracefs));
	}

	struct error *error = start_restorer(tracer, is_instance,
					     &(tracer_setting_vector){ all.items, all.count });
	if (error && is_instance)
		rmdir(tracer->directory);
	TRY(error);
	vector_foreach(setting, &all)
		TRY(apply(tracer->directory, setting));
	TRY(apply(tracer->directory, &(struct tracer_setting){ "current_tracer", (char *)name }));

	AUTO_FREE char *path = format_text("%s/trace_pipe", tracer->directory);
	tracer->pipe = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return tracer->pipe < 0 ? error_system("cannot open %s", path) : NULL;
}

struct error *function_tracer_switch(const struct function_tracer *tracer, bool on)
{
	return apply(tracer->directory, &(struct tracer_setting){ "tracing_on", on ? "1" : "0" });
}

void function_tracer_close(struct function_tracer *tracer)
{
	if (!tracer->directory)
		return;
	close_scoped(&tracer->pipe);
	close_scoped(&tracer->restorer);
	if (tracer->restorer_pid > 0)
		TEMP_FAILURE_RETRY(waitpid(tracer->restorer_pid, NULL, 0));
	close_scoped(&tracer->lock);
	free(tracer->directory);
	*tracer = (struct function_tracer){ 0 };
}
