/* A store in place of a recording: its options, its account, and the way to a profile. */
#pragma once

#include "cmd/command.h"
#include "profile/load.h"
#include "store/question.h"

struct store_settings {
	const char *name, *since, *until;
	word_list where;
	/* A command may set these. */
	const char *event;
	const struct question *question; /* in place of the options' */
	const char *title; /* for messages, in place of the name */
	bool may_be_empty;
};

/* For a struct store_settings. The first has only --store. */
extern const struct option store_name_options[], store_options[];

static inline bool store_is_asked(const struct store_settings *settings)
{
	return settings->name || settings->since || settings->until || settings->where.count;
}

/* It takes the account out of the environment, so that no workload gets it. Free it even after an
 * error. */
FALLIBLE struct error *store_address_parse(const char *name, struct store_address *address);
void store_address_free(struct store_address *address);

/* Adds to the question. */
FALLIBLE struct error *store_settings_parse(const struct store_settings *settings,
					    struct question *question);
/* Refuses a label that the store does not have. */
FALLIBLE struct error *store_check_labels(const struct question *question,
					  const text_vector *names);
/* Adds a condition for one event: that which is `wanted`, or with NULL the usual one. */
FALLIBLE struct error *store_choose_event(struct store *store, struct question *question,
					  const char *wanted, const char *title,
					  struct notices *notices);

static inline const char *store_chosen_event(const struct question *question)
{
	return *vector_at(&vector_at(&question->conditions, question->conditions.count - 1)->values,
			  0);
}

/* The options again, each after a blank and quoted for a shell. */
void store_settings_print(struct output *out, const struct store_settings *settings);

/* The two steps of open_profile_input() and load_profile_input(). */
FALLIBLE struct error *store_input_open(const struct invocation *invocation,
					const struct store_settings *settings,
					struct profile_file *file, struct profile *profile);
FALLIBLE struct error *store_input_fetch(struct profile_file *file,
					 const struct profile_options *options,
					 struct profile *profile);
/* Between them: the time that the agents have watched, added up. */
u64 store_input_milliseconds(const struct profile_file *file);
