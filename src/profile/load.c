#include "profile/load.h"

#include "binary/debuginfod.h"
#include "hwtrace/hwtrace.h"
#include "profile/aggregator.h"
#include "profile/hybrid.h"
#include "profile/pprof_file.h"
#include "profile/shape.h"
#include "profile/trust.h"
#include "replay/feed.h"

static struct error *count_decoded(void *aggregator, const struct sample *sample,
				   const struct scene *scene)
{
	aggregator_add(aggregator, sample, scene);
	return NULL;
}

/* A pass in time order has not known what a thread would be called in the end. */
static void give_last_names(struct profile *profile, const struct machine *machine)
{
	const struct context *done = NULL;

	vector_foreach(tally, &profile->tallies) {
		struct context *context = (struct context *)tally->context;

		if (context == done)
			continue;
		done = context;

		struct scene last = machine_scene(machine, context->pid, context->tid, EPOCH_NOW);
		if (last.last_comm)
			context->last_comm = intern_text(&profile->pool, last.last_comm);
		if (last.process_comm)
			context->process_comm = intern_text(&profile->pool, last.process_comm);
	}
}

static struct error *count_samples(struct profile *profile, struct recording *recording,
				   const struct parallelism *parallelism)
{
	SCOPED(wait_index_free) struct wait_index waits = { 0 };
	bool decodes = recording->decoder.play || recording->stitched_depth;

	if (!decodes && profile->options.needs & NEED_WAIT_CAUSES)
		TRY(wait_index_read(&waits, recording));
	if (!decodes)
		TRY(recording_index(recording));
	profile_describe(profile, recording->header, &recording->counts, recording->tracepoints);

	struct aggregator *aggregator =
		aggregator_new(profile, (struct sample_aids){ parallelism, recording->tracepoints,
							      waits.causes.count ? &waits : NULL });
	struct error *error =
		decodes ? recording_feed(recording, true,
					 (struct sink){ count_decoded, NULL, aggregator }) :
			  aggregator_add_indexed(aggregator, recording);

	if (error) {
		aggregator_free(aggregator);
		return error;
	}
	aggregator_finish(aggregator, recording->catalog);
	if (decodes)
		profile_describe(profile, recording->header, &recording->counts, NULL);
	if (decodes && profile->options.needs & NEED_THREADS)
		give_last_names(profile, recording->machine);
	return NULL;
}

static struct error *count_recording(struct profile *profile, struct recording *recording,
				     const struct profile_options *options)
{
	SCOPED(parallelism_free) struct parallelism parallelism = { 0 };

	profile->options = *options;
	/* Before any binary is opened, as unwinding does. */
	recording->catalog->settings.variables |= !!(options->needs & NEED_TYPES);
	if (header_is_wall(recording->header))
		profile->options.needs |= NEED_STATES;
	else if (options->needs & NEED_WAIT_CAUSES)
		return error_new("%s has no locks or wakers. Record with --wall.",
				 recording->header->path);
	if (options->needs & NEED_TRACEPOINTS)
		TRY(recording_read_tracepoints(recording));
	if (options->filter->levels.count)
		profile->options.needs |= NEED_PARALLELISM;
	if (profile->options.needs & NEED_PARALLELISM)
		TRY(parallelism_read(&parallelism, recording));
	return count_samples(profile, recording, &parallelism);
}

struct error *profile_load(struct profile *profile, struct recording *recording,
			   const struct profile_options *options)
{
	TRY(count_recording(profile, recording, options));
	trust_add_warnings(profile, recording);
	if (options->merges_cores)
		profile_merge_cores(profile);
	trust_add_notes(profile, recording->catalog);
	return NULL;
}

struct error *profile_find_hits(struct recording *recording)
{
	struct profile_options everything = { .needs = NEED_STACKS,
					      .max_stack = UINT32_MAX,
					      .inlining = INLINE_NEVER,
					      .filter = &(struct filter){ 0 } };
	SCOPED(profile_free) struct profile profile = { 0 };

	return count_recording(&profile, recording, &everything);
}

struct error *profile_file_open(struct profile_file *file, const char *path, bool force,
				const struct binary_settings *settings, const struct itrace *itrace,
				struct profile *profile)
{
	struct recording *recording = &file->recording;
	struct error *error = pprof_file_open(path, force, &file->pprof);

	if (error || file->pprof) {
		file->catalog = catalog_new(settings);
		if (!error)
			profile_describe(profile, pprof_file_header(file->pprof), NULL, NULL);
		return error;
	}
	error = recording_open(recording, path, READ_TWICE | (force ? READ_FORCE : 0), settings);
	file->catalog = recording->catalog ?: catalog_new(settings);
	TRY(error);
	recording->hides_trace = !itrace;
	if (itrace)
		TRY(hwtrace_attach(recording, itrace));
	profile_describe(profile, recording->header, NULL, NULL);
	return NULL;
}

void profile_file_close_source(struct profile_file *file)
{
	pprof_file_close(file->pprof);
	file->pprof = NULL;
	if (file->store)
		file->free_store(file->store);
	file->store = NULL;
	file->recording.catalog = NULL;
	recording_close(&file->recording);
}

void profile_file_close(struct profile_file *file)
{
	profile_file_close_source(file);
	if (file->catalog)
		debuginfod_free(file->catalog->settings.debuginfod);
	catalog_free(file->catalog);
	file->catalog = NULL;
}

struct error *profile_file_read_formats(struct profile_file *file, bool raw,
					struct profile *profile)
{
	struct recording *recording = &file->recording;

	if (file->pprof)
		return NULL;
	TRY(recording_read_tracepoints(recording));
	if (recording->tracepoints && raw)
		tracepoints_show_raw(recording->tracepoints);
	profile_describe(profile, recording->header, NULL, recording->tracepoints);
	return NULL;
}

struct error *profile_file_filter(struct profile_file *file, const struct profile *profile,
				  const struct filter_options *options, struct filter *filter)
{
	if (file->store &&
	    (options->cpus || options->socket || options->pids || options->tids || options->time))
		return error_usage(
			"a store has no CPUs, ids of threads or times of samples. Choose "
			"with --where, --since and --until.");
	if (file->pprof && (options->cpus || options->socket))
		return error_new("%s is a pprof profile, which does not say on which CPUs its "
				 "samples ran. Use a recording.",
				 profile->header.path);
	return file->pprof ? filter_parse_for(filter, options, &profile->header, NULL) :
			     filter_parse(filter, options, &file->recording);
}

struct error *profile_file_load(struct profile_file *file, const struct profile_options *options,
				struct profile *profile)
{
	struct profile_options wanted = *options;

	wanted.needs |= shape_needs(options->shape);
	if (file->pprof && wanted.needs & NEED_WAIT_CAUSES)
		return error_new("%s is a %s, which has no locks or wakers. Use a recording.",
				 profile->header.path, file->store ? "store" : "pprof profile");
	TRY(file->pprof ? pprof_file_load(file->pprof, file->catalog, &wanted, profile) :
			  profile_load(profile, &file->recording, &wanted));
	profile_shape(profile, options->shape);
	return NULL;
}
