#include "capture/recorder.h"

#include "base/clock.h"
#include "capture/backlog.h"
#include "capture/ledger.h"
#include "capture/restate.h"
#include "capture/series.h"
#include "capture/unsampled.h"

#include <unistd.h>

#define FLUSH_INTERVAL (100 * NS_PER_MS)
#define FLUSH_SIZE (256 * KIB)
/* A sample reaches us so many rounds after it was taken. */
#define ROUNDS_OF_DELAY 3

struct recorder {
	struct capture capture;
	/* The pipeline's thread has the rest until it is finished. */
	struct writer *writer;
	struct ledger ledger;
	struct unsampled unsampled;
	struct series series;
	struct backlog backlog;
	u64 last_flush, earlier_size;
	u32 rounds_to_switch;
	bool is_full;
};

/* What is written is in time order, so any place will do for the end of a round. */
static struct error *flush(struct recorder *recorder)
{
	struct output *out = writer_buffer(recorder->writer);

	recorder->last_flush = clock_now();
	/* A backlog is written after newer records. */
	if (out->length && !recorder->capture.options->overwrite)
		record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
	return writer_flush(recorder->writer);
}

static struct error *write_record(struct recorder *recorder, const struct record *record)
{
	struct output *out = writer_buffer(recorder->writer);
	u64 most = recorder->capture.options->most_size;

	if (most && !recorder->is_full &&
	    recorder->earlier_size + writer_size(recorder->writer) + out->length >= most) {
		/* Compression may make room. */
		TRY(flush(recorder));
		recorder->is_full = recorder->earlier_size + writer_size(recorder->writer) >= most;
	}
	if (recorder->is_full && record->type != PERF_RECORD_LOST_SAMPLES) {
		pipeline_stop(recorder->capture.pipeline);
		return NULL;
	}
	ledger_count(&recorder->ledger, record);
	output_bytes(out, record, record->size);
	return out->length >= FLUSH_SIZE ? flush(recorder) : NULL;
}

static struct error *take_record(void *context, const struct record *record,
				 const struct sample *sample, const struct scene *scene)
{
	struct recorder *recorder = context;

	if (!recorder->writer)
		return NULL;
	unsampled_see(&recorder->unsampled, record, sample);
	if (sample)
		ledger_see(&recorder->ledger, sample, scene);
	if (!recorder->capture.options->overwrite || !(sample || record_is_switch(record)))
		return write_record(recorder, record);
	backlog_add(&recorder->backlog, record);
	return NULL;
}

static struct error *open_file(struct recorder *recorder)
{
	struct capture *capture = &recorder->capture;

	TRY(writer_open(capture->options->output, &capture->header, capture->options->zstd_level,
			&recorder->writer));
	tracer_announce(&capture->tracer, writer_buffer(recorder->writer));
	return NULL;
}

static struct error *write_rest(struct recorder *recorder)
{
	struct block backlog = backlog_take(&recorder->backlog);

	block_foreach(record, &backlog)
		TRY(write_record(recorder, record));
	TRY(tracer_write(&recorder->capture.tracer, recorder->writer));
	return flush(recorder);
}

static struct error *write_missed_weight(struct recorder *recorder)
{
	AUTO_OUTPUT struct output records = { 0 };

	/* What came after the size limit was never seen. */
	if (!recorder->is_full)
		unsampled_add_records(&recorder->unsampled, &recorder->capture, &records);

	struct block block = { .data = (const u8 *)records.data, .size = records.length };
	block_foreach(record, &block)
		TRY(write_record(recorder, record));
	return NULL;
}

static struct error *close_file(struct recorder *recorder, const char **name, u64 *size)
{
	struct error *error = writer_close(recorder->writer, size);

	recorder->writer = NULL;
	recorder->earlier_size += *size;
	return error ?: series_finish_file(&recorder->series, name);
}

/* Each file can be read by itself. */
static struct error *switch_file(struct recorder *recorder)
{
	struct capture *capture = &recorder->capture;
	const char *name = NULL;
	u64 size;

	TRY(write_rest(recorder));
	ledger_describe(&recorder->ledger);
	TRY(close_file(recorder, &name, &size));
	if (!capture->options->quiet)
		notice("[ %s record: Dump %s ]", program_name(), name);
	note_counted_losses(&recorder->ledger.counts);
	ledger_clear(&recorder->ledger);
	TRY(open_file(recorder));
	restate_machine(pipeline_machine(capture->pipeline),
			&(struct census){ capture->host, *vector_at(&capture->header.events, 0),
					  writer_buffer(recorder->writer) });
	return flush(recorder);
}

static struct error *end_round(void *context)
{
	struct recorder *recorder = context;
	struct capture *capture = &recorder->capture;

	TRY(tracer_write(&capture->tracer, recorder->is_full ? NULL : recorder->writer));
	if (atomic_exchange(&capture->wants_switch, false) && !recorder->rounds_to_switch)
		recorder->rounds_to_switch = ROUNDS_OF_DELAY;
	if (!capture->over && ((recorder->rounds_to_switch && !--recorder->rounds_to_switch) ||
			       series_is_due(&recorder->series, writer_size(recorder->writer))))
		return switch_file(recorder);
	return capture->options->unbuffered ||
			       clock_now() - recorder->last_flush >= FLUSH_INTERVAL ?
		       flush(recorder) :
		       NULL;
}

static void summarise(struct recorder *recorder, const char *name, u64 size)
{
	const struct capture *capture = &recorder->capture;

	if (!capture->options->quiet) {
		if (recorder->is_full)
			notice("[ sear record: the size limit is reached, so recording has stopped "
			       "]");
		if (capture->sampler.tracing)
			notice("[ %s record: Captured and wrote %.3f MB %s ]", program_name(),
			       (double)size / MIB, name);
		else
			notice("[ %s record: Captured and wrote %.3f MB %s (%llu samples) ]",
			       program_name(), (double)size / MIB, name,
			       recorder->ledger.counts.by_type[PERF_RECORD_SAMPLE]);
		note_missed_weight(&recorder->ledger.counts, &capture->header);
		ledger_note_faults(&recorder->ledger);
		if (capture->waits)
			waits_note(capture->waits);
	}
	note_counted_losses(&recorder->ledger.counts);
	if (capture->lost_task_records)
		notice("Warning: %llu records of processes and mappings were lost, so some names "
		       "may be missing or wrong. Record on a less busy machine, or %swith -r 1.",
		       capture->lost_task_records, geteuid() ? "as root " : "");
}

static struct error *finish(struct recorder *recorder, bool started)
{
	struct capture *capture = &recorder->capture;
	struct error *error = pipeline_finish(capture->pipeline)    ?:
				      write_missed_weight(recorder) ?:
								      write_rest(recorder);
	const char *name = NULL;
	u64 size = 0;

	ledger_describe(&recorder->ledger);
	/* The copies are done before the output ends, for the sake of whoever reads a pipe. */
	struct error *uncached = keeper_finish(capture->keeper);
	if (recorder->writer)
		error = error_first(error, close_file(recorder, &name, &size));
	if (error)
		error = error_advise(error, "Recording has stopped. What was written before is "
					    "whole; make room, or choose another place with -o.");
	else if (started)
		summarise(recorder, name, size);
	if (uncached && !capture->options->quiet)
		notice("Note: %s. Names will last only as long as the binaries stay as they are; "
		       "set PERF_BUILDID_DIR, or pass -N.",
		       uncached->message);
	error_free(uncached);
	return error;
}

static struct error *record(struct recorder *recorder, const struct capture_options *options)
{
	struct capture *capture = &recorder->capture;

	TRY(capture_open(capture, options));
	TRY(open_file(recorder));
	recorder->backlog.limit =
		capture->sampler.ring_size * ring_set_size(&capture->sampler.samples);
	capture_connect(capture, (struct pipeline_sink){ take_record, end_round, recorder });
	struct error *error = pipeline_start(capture->pipeline) ?: capture_drain(capture);
	return error_first(error, finish(recorder, !error));
}

struct error *recorder_run(const struct capture_options *options, int *exit_code)
{
	struct recorder recorder = { .ledger.capture = &recorder.capture,
				     .series.options = options };
	struct error *error = record(&recorder, options);

	capture_close(&recorder.capture);
	*exit_code = workload_exit_code(&recorder.capture.workload);
	ledger_clear(&recorder.ledger);
	unsampled_free(&recorder.unsampled);
	text_vector_free(&recorder.series.kept);
	output_free(&recorder.backlog.records);
	return error;
}
