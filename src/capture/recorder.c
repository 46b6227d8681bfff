#include "capture/recorder.h"

#include "base/clock.h"
#include "capture/file_contents.h"
#include "capture/latest_samples.h"
#include "capture/output_files.h"
#include "capture/remarks.h"
#include "capture/state_records.h"
#include "capture/unsampled.h"
#include "perfdata/wait_causes.h"

#include <errno.h>
#include <unistd.h>

#define FLUSH_INTERVAL (100 * NS_PER_MS)
#define FLUSH_SIZE (256 * KIB)
/* A sample reaches us so many rounds after it was taken. */
#define ROUNDS_OF_DELAY 3

struct recorder {
	struct capture capture;
	/* The pipeline's thread has the rest until it is finished. */
	struct writer *writer;
	struct file_contents contents;
	struct unsampled unsampled;
	struct remarks remarks;
	struct output_files files;
	struct latest_samples latest;
	u64 last_flush, earlier_size;
	u32 rounds_to_switch, file_number;
	bool is_full;
	char *written;
};

/* What is written is in time order, so any place will do for the end of a round. */
static struct error *flush(struct recorder *recorder)
{
	struct output *out = writer_buffer(recorder->writer);

	recorder->last_flush = clock_now();
	/* The latest samples are written after newer records. */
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
	if (recorder->is_full && record->type != PERF_RECORD_LOST_SAMPLES &&
	    !record_is_update(record, UPDATE_NOTE)) {
		pipeline_stop(recorder->capture.pipeline);
		return NULL;
	}
	file_contents_count(&recorder->contents, record);
	output_bytes(out, record, record->size);
	return out->length >= FLUSH_SIZE ? flush(recorder) : NULL;
}

static struct error *write_records(struct recorder *recorder, const struct output *records)
{
	struct block block = { .data = (const u8 *)records->data, .size = records->length };

	block_foreach(record, &block)
		TRY(write_record(recorder, record));
	return NULL;
}

static const struct event *any_event(const struct recorder *recorder)
{
	return *vector_at(&recorder->capture.header.events, 0);
}

/* Each file has the functions of languages that its samples need, ahead of them. */
static struct error *write_functions(struct recorder *recorder, const struct sample *sample)
{
	const struct language_functions *functions =
		&pipeline_catalog(recorder->capture.pipeline)->functions;
	AUTO_OUTPUT struct output records = { 0 };

	for (u64 i = 0; functions->by_address.count && i < sample->chain_length; i++) {
		struct language_function *function =
			address_is_made_up(sample->chain[i]) ?
				language_function_at(functions, sample->chain[i]) :
				NULL;

		if (function && function->stored_in != recorder->file_number) {
			function->stored_in = recorder->file_number;
			language_function_write(function, *vector_at(&any_event(recorder)->ids, 0),
						&records);
		}
	}
	return write_records(recorder, &records);
}

static struct error *write_remarks(struct recorder *recorder)
{
	SCOPED(text_vector_free) text_vector notes = { 0 };
	AUTO_OUTPUT struct output records = { 0 };
	const struct capture *capture = &recorder->capture;
	char *hotplug = cpu_census_check(capture->host, &capture->cpus, &capture->target,
					 capture->options->target.cpus);

	remarks_note(&recorder->remarks, &recorder->capture.header, &notes);
	remarks_free(&recorder->remarks);
	record_add_thinned(&records, any_event(recorder),
			   thinning_take_note(&recorder->capture.thinning, &notes));
	if (hotplug)
		vector_add(&notes, hotplug);
	vector_foreach(note, &notes)
		record_add_note(&records, any_event(recorder), *note);
	return write_records(recorder, &records);
}

static struct error *write_sample(struct recorder *recorder, const struct sample *sample)
{
	remarks_see(&recorder->remarks, sample);
	TRY(write_functions(recorder, sample));
	return write_record(recorder, sample->record);
}

static struct error *switch_file(struct recorder *recorder);

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct recorder *recorder = context;
	const selector_vector *selectors = recorder->capture.options->selectors;

	if (!recorder->writer)
		return NULL;
	if (vector_last(selectors)->switches_output &&
	    selectors->items[sample->event->index].switches_output)
		return switch_file(recorder);
	unsampled_see(&recorder->unsampled, sample->record, sample);
	file_contents_see(&recorder->contents, sample, scene);
	if (!recorder->capture.options->overwrite)
		return write_sample(recorder, sample);
	latest_samples_add(&recorder->latest, sample->record, sample->remark);
	return NULL;
}

static struct error *open_file(struct recorder *recorder)
{
	struct capture *capture = &recorder->capture;

	TRY(output_files_begin_one(&recorder->files, &capture->header, &recorder->writer));
	recorder->file_number++;
	aux_intake_announce(&capture->aux, writer_buffer(recorder->writer));
	return NULL;
}

static bool parse_latest(const struct recorder *recorder, const struct record *record,
			 struct sample *sample)
{
	return record->type == PERF_RECORD_SAMPLE &&
	       !sample_parse(&recorder->capture.header, record, sample);
}

static struct error *write_rest(struct recorder *recorder)
{
	struct block latest = latest_samples_block(&recorder->latest);
	size_t number = recorder->latest.first;

	block_foreach(record, &latest) {
		struct sample sample;
		bool is_sample = parse_latest(recorder, record, &sample);

		sample.remark = recorder->latest.remarks.items[number++];
		TRY(is_sample ? write_sample(recorder, &sample) : write_record(recorder, record));
	}
	latest_samples_clear(&recorder->latest);
	TRY(write_remarks(recorder));
	TRY(aux_intake_write(&recorder->capture.aux, recorder->writer));
	return flush(recorder);
}

static struct error *write_missed_weight(struct recorder *recorder)
{
	AUTO_OUTPUT struct output records = { 0 };

	/* What came after the size limit was never seen. */
	if (!recorder->is_full)
		unsampled_add_records(&recorder->unsampled, &recorder->capture, &records);
	return write_records(recorder, &records);
}

static struct error *close_file(struct recorder *recorder, bool last, const char **name, u64 *size)
{
	struct error *error = writer_close(recorder->writer, size);

	recorder->writer = NULL;
	recorder->earlier_size += *size;
	return error ?: output_files_finish_one(&recorder->files, last, name);
}

/* Each file can be read by itself. */
static struct error *switch_file(struct recorder *recorder)
{
	struct capture *capture = &recorder->capture;
	const char *name = NULL;
	u64 size;

	TRY(write_rest(recorder));
	file_contents_describe(&recorder->contents);
	TRY(close_file(recorder, false, &name, &size));
	if (!capture->options->quiet)
		notice(capture->host->notices, "[ %s record: Dump %s ]", program_name(), name);
	note_counted_losses(capture->host->notices, &recorder->contents.counts);
	file_contents_clear(&recorder->contents);
	TRY(open_file(recorder));
	state_records_make(pipeline_machine(capture->pipeline),
			   &(struct initial_records){ capture->host, any_event(recorder),
						      writer_buffer(recorder->writer) });
	return flush(recorder);
}

static struct error *end_round(struct recorder *recorder)
{
	struct capture *capture = &recorder->capture;

	TRY(aux_intake_write(&capture->aux, recorder->is_full ? NULL : recorder->writer));
	if (atomic_exchange(&capture->wants_switch, false) && !recorder->rounds_to_switch)
		recorder->rounds_to_switch = ROUNDS_OF_DELAY;
	if (!capture->over &&
	    ((recorder->rounds_to_switch && !--recorder->rounds_to_switch) ||
	     output_files_switch_is_due(&recorder->files, writer_size(recorder->writer))))
		return switch_file(recorder);
	return capture->options->unbuffered ||
			       clock_now() - recorder->last_flush >= FLUSH_INTERVAL ?
		       flush(recorder) :
		       NULL;
}

/* A waker's stack needs its binaries and functions as a sample's does. */
static struct error *see_waker(struct recorder *recorder, const struct wait_cause *cause)
{
	struct sample waker = wait_cause_waker(cause, any_event(recorder));
	struct scene scene = machine_scene(pipeline_machine(recorder->capture.pipeline), waker.pid,
					   waker.tid, EPOCH_NOW);

	file_contents_see_chain(&recorder->contents, &waker, &scene);
	return write_functions(recorder, &waker);
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct recorder *recorder = context;
	struct wait_cause cause;

	if (record->type == RECORD_FINISHED_ROUND)
		return end_round(recorder);
	if (!recorder->writer)
		return NULL;
	unsampled_see(&recorder->unsampled, record, NULL);
	if (wait_cause_read(record, &cause))
		TRY(see_waker(recorder, &cause));
	/* Switches and the causes of waits are a flood, as samples are. */
	if (!recorder->capture.options->overwrite ||
	    !(record_is_switch(record) || record_is_update(record, UPDATE_WAIT)))
		return write_record(recorder, record);
	latest_samples_add(&recorder->latest, record, NULL);
	return NULL;
}

static void keep(void *context, struct survivors *survivors)
{
	struct recorder *recorder = context;
	struct block latest = latest_samples_block(&recorder->latest);
	struct sample sample;

	file_contents_keep(&recorder->contents, survivors);
	if (!pipeline_catalog(recorder->capture.pipeline)->functions.by_address.count)
		return;
	block_foreach(record, &latest)
		if (parse_latest(recorder, record, &sample))
			for (u64 i = 0; i < sample.chain_length; i++)
				language_frame_keep(sample.chain[i], survivors->kept);
}

static void note_contents(struct recorder *recorder)
{
	const struct capture *capture = &recorder->capture;

	note_missed_weight(capture->host->notices, &recorder->contents.counts, &capture->header);
	vector_foreach(note, &recorder->contents.counts.notes)
		notice(capture->host->notices, "%s", *note);
}

static void summarise(struct recorder *recorder, const char *name, u64 size)
{
	const struct capture *capture = &recorder->capture;

	if (recorder->contents.counts.by_type[PERF_RECORD_SAMPLE] && name)
		recorder->written = copy_text(name);

	/* A summary repeats what the file can tell. */
	bool tells_all = !capture->options->summary_follows || !recorder->written;
	if (!capture->options->quiet) {
		if (recorder->is_full)
			notice(capture->host->notices,
			       "[ sear record: the size limit is reached, so recording has stopped "
			       "]");
		if (capture->sampler.tracing)
			notice(capture->host->notices,
			       "[ %s record: Captured and wrote %.3f MB %s ]", program_name(),
			       (double)size / MIB, name);
		else
			notice(capture->host->notices,
			       "[ %s record: Captured and wrote %.3f MB %s (%llu samples) ]",
			       program_name(), (double)size / MIB, name,
			       recorder->contents.counts.by_type[PERF_RECORD_SAMPLE]);
		if (tells_all)
			note_contents(recorder);
		if (recorder->file_number == 1 || recorder->written)
			file_contents_note_faults(&recorder->contents);
		if (capture->waits)
			waits_note(capture->waits);
	}
	if (tells_all)
		note_counted_losses(capture->host->notices, &recorder->contents.counts);
	if (capture->lost_task_records)
		notice(capture->host->notices,
		       "Warning: %llu records of processes and mappings were lost, so some names "
		       "may be missing or wrong. Record on a less busy machine, or %swith -r 1.",
		       capture->lost_task_records, geteuid() ? "as root " : "");
}

static struct error *finish_stages(const struct capture *capture)
{
	return capture->allocations ? allocations_finish(capture->allocations) :
	       capture->marker	    ? call_marker_finish(capture->marker) :
				      NULL;
}

static struct error *finish(struct recorder *recorder, bool started)
{
	struct capture *capture = &recorder->capture;
	struct error *error = pipeline_finish(capture->pipeline)    ?:
				      finish_stages(capture)	    ?:
				      write_missed_weight(recorder) ?:
								      write_rest(recorder);
	const char *name = NULL;
	u64 size = 0;

	file_contents_describe(&recorder->contents);
	/* The copies are done before the output ends, for the sake of whoever reads a pipe. */
	struct error *uncached = open_binaries_finish(capture->held);
	if (recorder->writer)
		error = error_first(error, close_file(recorder, true, &name, &size));
	if (error && error->number != ECANCELED)
		error = error_advise(error, "Recording has stopped. What was written before is "
					    "whole; make room, or choose another place with -o.");
	else if (!error && started)
		summarise(recorder, name, size);
	if (uncached && !capture->options->quiet)
		notice(capture->host->notices,
		       "Note: %s. Names will last only as long as the binaries stay as they are; "
		       "%s.",
		       uncached->message,
		       uncached->number == EFBIG ? "raise that limit with `sear config`" :
						   "set PERF_BUILDID_DIR, or pass -N");
	error_free(uncached);
	return error;
}

static struct error *record(struct recorder *recorder, const struct capture_options *options)
{
	struct capture *capture = &recorder->capture;

	TRY(capture_open(capture, options));
	TRY(open_file(recorder));
	recorder->latest.limit =
		capture->sampler.ring_size * ring_set_size(&capture->sampler.samples);
	capture_connect(capture, (struct sink){ take_sample, take_record, recorder, keep });
	/* The pipeline must keep up too, but compressing is too much work to be put first. */
	if (!options->zstd_level)
		options->raise_priority(options->priority);

	struct error *error = pipeline_start(capture->pipeline) ?: capture_drain(capture);
	return error_first(error, finish(recorder, !error));
}

struct error *recorder_run(const struct capture_options *options, int *exit_code, char **written)
{
	struct recorder recorder = { .contents.capture = &recorder.capture,
				     .files.options = options };
	struct error *error = record(&recorder, options);

	capture_close(&recorder.capture);
	*exit_code = workload_exit_code(&recorder.capture.workload);
	*written = recorder.written;
	file_contents_clear(&recorder.contents);
	unsampled_free(&recorder.unsampled);
	remarks_free(&recorder.remarks);
	output_files_free(&recorder.files);
	latest_samples_free(&recorder.latest);
	return error;
}
