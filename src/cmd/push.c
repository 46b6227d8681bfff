#include "base/clock.h"
#include "cmd/input.h"
#include "cmd/labels.h"
#include "profile/trust.h"
#include "store/upload.h"

struct push_settings {
	struct input_settings input;
	struct store_settings store;
	word_list labels;
	const char *at;
};

#define SETTINGS struct push_settings

static const struct option options[] = {
	INCLUDE(store_name_options, store),
	OPTION(LIST, 0, "label", labels, "NAME=VALUE", "give all samples this label"),
	TEXT(0, "at", at, "TIME", "file it under this time, as for --since; not under its own"),
	INCLUDE(input_options, input),
	INCLUDE(name_options, input),
	{ 0 },
};

/* In seconds since 1970, and in nanoseconds. */
static void find_time(const struct header *header, u64 *start, u64 *length)
{
	struct cursor span = header->features[FEATURE_SAMPLE_TIME];
	u64 first = cursor_u64(&span), last = cursor_u64(&span), date;

	*length = MAX(first, last) - first;
	*start = header_date_of(header, first, &date) ? date / NS_PER_SECOND :
		 header->modified ? (u64)header->modified - *length / NS_PER_SECOND :
				    clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
}

/* The same file with the same labels has the same source, so to push it again replaces it. */
static u64 source_of(const struct profile *profile, const label_vector *labels, u64 length)
{
	u64 sum = length;

	vector_foreach(label, labels)
		sum += hash_bytes(label->value, strlen(label->value),
				  hash_bytes(label->name, strlen(label->name), 0));
	vector_foreach(tally, &profile->tallies) {
		const char *event = tally_event(profile, tally)->name, *comm = tally->context->comm;
		u64 hash = hash_bytes(event, strlen(event),
				      hash_pair(tally->ip, (u32)tally->context->tid));
		u32 depth;

		hash = hash_bytes(comm, strlen(comm), hash);
		for (const u32 *frame = tally_stack(tally, &depth); depth--; frame++) {
			const char *name = profile->frames.items[*frame].name ?: "";

			hash = hash_bytes(name, strlen(name), hash);
		}
		sum += hash * tally->period;
	}
	return sum & INT64_MAX;
}

static u64 unsampled_time(const struct profile *profile)
{
	vector_foreach(event, &profile->header.events)
		if (attr_is_clock(&(*event)->attr))
			return record_counts_of(&profile->counts, *event).missed.period & INT64_MAX;
	return 0;
}

static struct error *make_batch(const struct invocation *invocation, const SETTINGS *settings,
				const char *path, char **text)
{
	SCOPED(profile_file_close) struct profile_file file = { 0 };
	SCOPED(profile_free) struct profile profile = { 0 };
	SCOPED(intern_pool_free) struct intern_pool pool = { 0 };
	SCOPED(free_scoped) label_vector labels = { 0 };
	struct input_settings input = settings->input;
	struct filter everything = { 0 };
	struct profile_options wanted = batch_profile_options(&everything);
	struct batch batch = { .labels = &labels };
	u64 length;

	input.path = path;
	TRY(open_profile_input(invocation, &input, &file, &profile));
	TRY(labels_parse(&settings->labels, header_text(&profile.header, FEATURE_HOSTNAME), &pool,
			 &labels));
	TRY(load_profile_input(invocation, &input, &file, &wanted, &profile));
	if (!profile.tallies.count)
		return error_new("%s has no samples, so there is nothing to push",
				 profile.header.path);
	vector_foreach(event, &profile.header.events)
		if ((*event)->uncounted)
			return error_new(
				"%s does not say how many samples its %s rests on, and a store "
				"needs that. Push a recording.",
				profile.header.path, (*event)->name);
	find_time(&profile.header, &batch.time, &length);
	if (settings->at)
		TRY(moment_parse(settings->at, clock_ns(CLOCK_REALTIME) / NS_PER_SECOND,
				 &batch.time));
	if (batch.time > UINT32_MAX)
		return error_new("%s has no sound date. Give one with --at.", profile.header.path);
	batch.source = source_of(&profile, &labels, length);
	batch_add(&batch, &profile, (struct labeller){ 0 });
	*text = batch_finish(&batch, &(struct header){ 0 },
			     (struct batch_totals){ (length + NS_PER_MS - 1) / NS_PER_MS,
						    record_counts_lost(&profile.counts),
						    .unsampled = unsampled_time(&profile) });
	trust_tell(invocation->host.notices, &profile.notes);
	trust_tell(invocation->host.notices, &profile.warnings);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const SETTINGS *settings = own_settings;
	SCOPED(store_address_free) struct store_address address = { 0 };
	SCOPED(store_close) struct store store = { 0 };
	struct known_ids known = { 0 };
	struct error *error = NULL;

	if (invocation->words.count && settings->input.path)
		return error_usage("name the recordings either with -i or without it");
	TRY(store_address_parse(settings->store.name, &address));
	for (size_t i = 0; !error && i < MAX(invocation->words.count, 1); i++) {
		AUTO_FREE char *text = NULL;

		error = make_batch(invocation, settings,
				   settings->input.path ?: invocation->words.items[i], &text);
		if (!error && !i)
			error = store_open(&store, &address, STORE_CREATE);
		error = error ?: upload_batch(&store, text, &known);
		if (error && error->number == STORE_UNAVAILABLE)
			error = error_advise(error, "It is safe to push the same files again.");
	}
	pair_map_free(&known.ids);
	return error;
}

const struct command push_command = {
	.name = "push",
	.summary = "add recordings to a store",
	.arguments = "[RECORDING]...",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
