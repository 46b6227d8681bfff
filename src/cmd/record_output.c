#include "cmd/record_output.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/limit.h"
#include "capture/output_files.h"
#include "cmd/home.h"

#include <sys/stat.h>
#include <unistd.h>

#define MAX_ZSTD_LEVEL 22

#define SETTINGS struct output_settings

const struct option output_options[] = {
	TEXT('o', "output", path, "FILE", "the recording: perf.data, or - for standard output"),
	OPTION(ATTACHED_TEXT, 'z', "compression-level", zstd_level, "N",
	       "compress with zstd, at level 1 to 22"),
	TEXT(0, "max-size", most_size, "SIZE", "stop once so much is written, as in 500M"),
	OPTION(ATTACHED_TEXT, 0, "switch-output", switching, "WHEN",
	       "start a new file on SIGUSR2 (signal), at a size (100M) or after a time (30s, 5m, "
	       "1h, 1d)"),
	OPTION(INT, 0, "switch-max-files", most_files, "N",
	       "keep only the latest N of those files"),
	FLAG(0, "timestamp-filename", dated_names, "add the date and time to the file's name"),
	CHOICE(0, "timestamp-boundary", time_span,
	       "store the times of the first and last samples (default)"),
	FLAG(0, "overwrite", overwrite,
	     "write only the latest samples: as many as the buffers of -m hold"),
	FLAG(0, "no-buffering", unbuffered, "wake for each sample, and write it at once"),
	FLAG('N', "no-buildid-cache", no_cache, "keep no copies of the binaries"),
	FLAG(0, "buildid-mmap", no_cache, "the same: each mapping has its build id anyway"),
	FLAG('B', "no-buildid", no_build_ids, "record no build ids either"),
	FLAG(0, "buildid-all", all_build_ids,
	     "list and keep all binaries, not only those with samples"),
	OPTION(ATTACHED_TEXT, 0, "debuginfod", debuginfod, "URL",
	       "add debug files from this server, or from DEBUGINFOD_URLS, to the cache"),
	{ 0 },
};

static struct error *parse_build_id_mode(void *own_settings, const char *text)
{
	struct output_settings *settings = own_settings;

	if (!strcasecmp(text, "no-cache"))
		settings->no_cache = true;
	else if (!strcasecmp(text, "skip"))
		settings->no_build_ids = true;
	else if (strcasecmp(text, "cache") != 0 && strcasecmp(text, "mmap") != 0)
		return error_new("it must be cache, no-cache, skip or mmap");
	return NULL;
}

/* As in perf, 1m is a minute and 1M a size. */
static struct error *parse_switching(const char *text, struct capture_options *capture)
{
	static const char units[] = "smhd";
	static const u32 seconds[] = { 1, 60, 60 * 60, 24 * 60 * 60 };
	char *unit;
	u64 count = strtoull(text, &unit, 10);

	capture->switches_on_signal = !*text || !strcasecmp(text, "signal");
	if (count && count <= UINT16_MAX && strlen(unit) == 1 && strchr(units, *unit))
		capture->switch_interval =
			count * seconds[strchr(units, *unit) - units] * NS_PER_SECOND;
	else if (*unit && !text_to_size(text, &capture->switch_size))
		capture->switch_size = 0;
	return output_files_are_several(capture) ?
		       NULL :
		       error_usage("--switch-output takes signal, a size such "
				   "as 100M, or a time such as 30s; not '%s'",
				   text);
}

static struct error *check_destination(const struct capture_options *capture)
{
	struct stat status;
	bool piped = text_equal(capture->output, "-");

	if (piped && isatty(STDOUT_FILENO))
		return error_usage("-o - would write binary data to the terminal. Pipe it to `sear "
				   "report -i -`, or name a file.");
	if ((output_files_are_several(capture) || capture->dated_names) &&
	    (piped || (!stat(capture->output, &status) && !S_ISREG(status.st_mode))))
		return error_usage(
			"--switch-output and --timestamp-filename rename the recording, so it "
			"must be a file. Name one with -o.");
	if (capture->most_files < 0 || (capture->most_files && !output_files_are_several(capture)))
		return error_usage(
			"--switch-max-files takes a number above 0, and needs --switch-output");
	if (capture->overwrite && capture->switch_size)
		return error_usage(
			"with --overwrite a file does not grow. Switch on a signal or a time.");
	return NULL;
}

struct error *output_settings_parse(const struct invocation *invocation,
				    struct output_settings *settings,
				    struct capture_options *capture)
{
	const char *level = settings->zstd_level;

	if (level && (!text_to_int(*level ? level : "1", &capture->zstd_level) ||
		      capture->zstd_level < 0 || capture->zstd_level > MAX_ZSTD_LEVEL))
		return error_usage("the compression level is a number from 1 to %d, not '%s'",
				   MAX_ZSTD_LEVEL, level);
	if (settings->most_size && !text_to_size(settings->most_size, &capture->most_size))
		return error_usage("--max-size takes a size such as 500M, not '%s'",
				   settings->most_size);
	if (settings->switching)
		TRY(parse_switching(settings->switching, capture));
	TRY(config_parse(invocation, "record.build-id", parse_build_id_mode, settings));
	capture->output = settings->path ?: settings->switching ? "perf.data" : default_recording();
	capture->most_files = settings->most_files;
	capture->dated_names = settings->dated_names;
	capture->no_time_span = settings->time_span == CHOICE_NO;
	capture->overwrite = settings->overwrite;
	capture->unbuffered = settings->unbuffered;
	capture->no_build_ids = settings->no_build_ids;
	capture->all_build_ids = settings->all_build_ids;
	capture->cache = settings->no_cache || !*invocation->cache ? NULL : invocation->cache;
	if (!capture->cache && !settings->no_cache && !settings->no_build_ids && !capture->quiet)
		notice(invocation->host.notices,
		       "Note: no copies of the binaries are kept, as " NO_CACHE_MESSAGE);
	capture->debuginfod = debuginfod_choice(invocation, settings->debuginfod);
	TRY(check_destination(capture));
	capture->cache_limit = CACHE_USUAL_LIMIT;
	return configured_cache_limit(invocation, &capture->cache_limit);
}
