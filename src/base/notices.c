#include "base/notices.h"

#include "base/output.h"
#include "base/signal_watch.h"
#include "base/text.h"
#include "base/workers.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void notice(struct notices *notices, const char *format, ...)
{
	AUTO_OUTPUT struct output lines = { 0 };
	AUTO_FREE char *text = NULL;
	va_list arguments;

	if (!notices)
		return;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);

	LOCK(&notices->mutex);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		AUTO_FREE char *safe = text_printable(line);

		if (!notices->diverted)
			output_printf(&lines, "%s\n", safe);
		else if (!text_vector_has(notices->diverted, safe))
			vector_add(notices->diverted, copy_text(safe));
	}
	if (!notices->stalled &&
	    !signal_watch_write(notices->signals, notices->fd, lines.data, lines.length))
		notices->stalled = errno == ECANCELED;
}

text_vector *notices_divert(struct notices *notices, text_vector *list)
{
	LOCK(&notices->mutex);
	text_vector *earlier = notices->diverted;

	notices->diverted = list;
	return earlier;
}
