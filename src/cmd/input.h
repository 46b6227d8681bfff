/* The options that the commands which read a recording share, and opening it by them. */
#pragma once

#include "cmd/command.h"
#include "cmd/store_input.h"
#include "profile/filter.h"
#include "profile/load.h"
#include "profile/shape.h"
#include "replay/chain.h"

struct input_settings {
	const char *path;
	struct store_settings store;
	bool force;
	int verbosity;
	const char *kallsyms, *vmlinux, *symfs, *debuginfod;
	enum choice demangle, modules, merges_cores;
	bool demangle_kernel, ignores_vmlinux, shows_interpreter;
	bool stitches;
	bool of_memory; /* from a trace, only the accesses of memory are wanted */
	const char *itrace; /* NULL, the letters, or OPTION_NEGATED */
};

struct source_settings {
	enum choice inlines;
	bool full_paths;
};

static inline enum inlining inlining_of(const struct source_settings *settings)
{
	return settings->inlines == CHOICE_UNSET ? INLINE_UNWOUND :
	       settings->inlines == CHOICE_YES	 ? INLINE_ALWAYS :
						   INLINE_NEVER;
}

/* -i, -f and -v; and where names come from. Both are for a struct input_settings. */
extern const struct option input_options[], name_options[];
/* --itrace, --hybrid-merge and --stitch-lbr, for the same struct. */
extern const struct option itrace_options[], hybrid_options[], stitching_options[];
/* --inline and --full-source-path, for a struct source_settings. */
extern const struct option source_options[];
/* For a struct filter_options. */
extern const struct option filter_option_table[];
/* For a struct shape_options. */
extern const struct option shape_option_table[];

/* What is for people is readable unless they say otherwise. Free the shape even after an error. */
FALLIBLE struct error *shape_settings_parse(const struct shape_options *settings,
					    bool is_for_people, struct shape *shape);

/* The caller frees names->debuginfod. */
FALLIBLE struct error *names_parse(const struct invocation *invocation,
				   const struct input_settings *settings,
				   struct binary_settings *names);
FALLIBLE struct error *open_input(const struct invocation *invocation,
				  const struct input_settings *settings, unsigned reader_flags,
				  struct recording *recording);
/* The same for a profile, which may also be pprof's, or come from a hardware trace. */
FALLIBLE struct error *open_profile_input(const struct invocation *invocation,
					  const struct input_settings *settings,
					  struct profile_file *file, struct profile *profile);
/* Loads it, and closes all of the file but its catalog. */
FALLIBLE struct error *load_profile_input(const struct invocation *invocation,
					  const struct input_settings *settings,
					  struct profile_file *file,
					  const struct profile_options *options,
					  struct profile *profile);

/* As --hybrid-merge says, or else `usually`, unless `event` names a kind of core. It may be NULL.
 */
bool input_merges_cores(const struct input_settings *settings, bool usually, const char *event);

/* For -D. */
FALLIBLE struct error *dump_input(const struct invocation *invocation,
				  const struct input_settings *settings);

static inline bool itrace_is_given(const struct input_settings *settings)
{
	return settings->itrace && settings->itrace != OPTION_NEGATED;
}

/* Lists the kernel's mappings on standard error, if --debug kmaps or -vvv asks for it. */
void debug_kernel_maps(const struct invocation *invocation, const struct input_settings *settings,
		       const struct recording *recording);

/* NULL unless the user has typed some. */
static inline const char *itrace_letters(const struct input_settings *settings)
{
	return itrace_is_given(settings) ? settings->itrace : NULL;
}
