#include "kernel/control.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define READ_SIZE 256

static struct error *open_end(const char *name, bool is_fifo, int *fd)
{
	int number;

	/* Open for writing too, a FIFO neither blocks nor ends when its other side closes. */
	if (is_fifo)
		*fd = open(name, O_RDWR | O_CLOEXEC | O_NOCTTY);
	else if (text_to_int(name, &number))
		*fd = fcntl(number, F_DUPFD_CLOEXEC, 3);
	else
		return error_usage("'%s' is not a file descriptor", name);
	return *fd < 0 ? error_system("cannot use %s for --control", name) : NULL;
}

struct error *control_open(struct control *control, const char *text, struct notices *notices)
{
	SCOPED(text_vector_free) text_vector ends = { 0 };
	bool is_fifo = text && text_starts(text, "fifo:");

	*control = (struct control){ .commands = -1, .acknowledgements = -1, .notices = notices };
	if (!text)
		return NULL;
	if (is_fifo || text_starts(text, "fd:"))
		text_split(strchr(text, ':') + 1, ",", &ends);
	if (!ends.count || ends.count > 2)
		return error_usage(
			"--control takes fd:COMMANDS[,ACKS] or fifo:COMMANDS[,ACKS], not '%s'",
			text);
	TRY(open_end(ends.items[0], is_fifo, &control->commands));
	return ends.count > 1 ? open_end(ends.items[1], is_fifo, &control->acknowledgements) : NULL;
}

void control_close(struct control *control)
{
	close_scoped(&control->commands);
	close_scoped(&control->acknowledgements);
	output_free(&control->pending);
}

static void read_more(struct control *control)
{
	if (control->commands < 0 ||
	    poll(&(struct pollfd){ .fd = control->commands, .events = POLLIN }, 1, 0) <= 0)
		return;

	char *room = output_room(&control->pending, READ_SIZE);
	ssize_t got = read(control->commands, room, READ_SIZE);

	if (got <= 0) {
		close_scoped(&control->commands);
		return;
	}
	/* Some senders end a command with a NUL, or with nothing. */
	for (ssize_t i = 0; i < got; i++)
		room[i] = (char)(room[i] ?: '\n');
	control->pending.length += (size_t)got;
	if (got < READ_SIZE)
		output_char(&control->pending, '\n');
}

enum control_command control_next(struct control *control)
{
	static const char *const names[] = {
		[CONTROL_ENABLE] = "enable", "disable", "ping", "snapshot", "stop"
	};
	struct output *pending = &control->pending;

	read_more(control);
	for (const char *end; (end = strchr(output_string(pending), '\n'));) {
		size_t length = (size_t)(end + 1 - pending->data);
		AUTO_FREE char *line = copy_text_part(pending->data, length);
		const char *word = text_trim(line);

		memmove(pending->data, end + 1, pending->length -= length);
		for (enum control_command command = CONTROL_ENABLE; command <= CONTROL_STOP;
		     command++)
			if (!strcasecmp(word, names[command]))
				return command;
		if (*word)
			notice(control->notices,
			       "Warning: the control command '%s' is not supported. Send enable, "
			       "disable, ping, snapshot or stop.",
			       word);
	}
	return CONTROL_NONE;
}

void control_acknowledge(const struct control *control)
{
	static const char ack[] = "ack\n";

	/* With the NUL, as perf sends it. */
	if (control->acknowledgements >= 0)
		file_write_all(control->acknowledgements, ack, sizeof(ack));
}
