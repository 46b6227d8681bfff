#include "capture/output_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/file_claim.h"

#include <stdio.h>
#include <unistd.h>

#define HUNDREDTH (10 * NS_PER_MS)

bool output_files_switch_is_due(struct output_files *files, u64 size)
{
	const struct capture_options *options = files->options;

	files->began = files->began ?: clock_now();
	return (options->switch_size && size >= options->switch_size) ||
	       (options->switch_interval && clock_now() - files->began >= options->switch_interval);
}

/* As perf has it: the date and the time of day, down to hundredths. */
static char *name_at(const char *output, u64 time)
{
	time_t seconds = (time_t)(time / NS_PER_SECOND);
	struct tm parts = { 0 };
	char date[32] = "";

	localtime_r(&seconds, &parts);
	strftime(date, sizeof(date), "%Y%m%d%H%M%S", &parts);
	return format_text("%s.%s%02llu", output, date, time % NS_PER_SECOND / HUNDREDTH);
}

static bool are_renamed(const struct capture_options *options)
{
	return options->dated_names || output_files_are_several(options);
}

struct error *output_files_begin_one(struct output_files *files, struct header *header,
				     struct writer **writer)
{
	const struct capture_options *options = files->options;
	const struct signal_watch *signals = options->sources->host.signals;

	if (!are_renamed(options))
		return writer_open(options->output, signals, header, options->zstd_level, writer);
	if (!files->has_claim)
		TRY(file_claim(options->output, signals, &files->claim));
	files->has_claim = true;
	return writer_open_on(files->claim, options->output, signals, header, options->zstd_level,
			      writer);
}

struct error *output_files_finish_one(struct output_files *files, bool last, const char **name)
{
	const struct capture_options *options = files->options;
	char *dated = NULL;

	*name = options->output;
	files->began = clock_now();
	if (!are_renamed(options))
		return NULL;
	for (u64 time = clock_ns(CLOCK_REALTIME);
	     !dated || file_exists(dated) ||
	     (files->kept.count && strcmp(dated, *vector_last(&files->kept)) <= 0);
	     time += HUNDREDTH) {
		free(dated);
		dated = name_at(options->output, time);
	}
	vector_add(&files->kept, dated);
	if (!last)
		TRY(file_claim_next(options->output, dated, &files->claim));
	else if (rename(options->output, dated))
		return error_system("cannot rename %s to %s", options->output, dated);
	*name = dated;
	/* Without a limit, only the last name matters. */
	if (files->kept.count > (size_t)MAX(options->most_files, 1)) {
		if (options->most_files)
			unlink(files->kept.items[0]);
		free(files->kept.items[0]);
		vector_drop_front(&files->kept, 1);
	}
	return NULL;
}

void output_files_free(struct output_files *files)
{
	if (files->has_claim)
		close_scoped(&files->claim);
	text_vector_free(&files->kept);
}
