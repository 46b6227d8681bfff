#include "cmd/record_alloc.h"

#include "base/text.h"

#include <unistd.h>

#define USUAL_INTERVAL (2 * MIB)
#define LONGEST_INTERVAL (1024 * MIB)

static struct error *check_others(const struct record_settings *settings)
{
	const struct sampling_settings *sampling = &settings->sampling;
	const struct capture_options *capture = &sampling->capture;
	const struct target_options *target = &capture->target;
	const struct {
		bool is_given;
		const char *why_not;
	} others[] = {
		{ (!capture->command && !target->pids) || target->tids || target->user ||
			  target->all_cpus || target->cpus || sampling->cgroups.count,
		  "needs a command or -p. Leave out -t, -u, -a, -C and -G" },
		{ target->pids && geteuid(),
		  "with -p puts probes into the process, which needs root. Use sudo, or let sear "
		  "start the command" },
		{ sampling->events.count || capture_counts_waits(capture) || settings->group,
		  "has events of its own. Leave out -e, --group, --wall and --off-cpu" },
		{ sampling->frequency || sampling->period,
		  "samples by bytes. Set the rate as in --alloc=64K, and leave out -F and -c" },
		{ sampling->stacks &&
			  strncasecmp(sampling->stacks, "unwind", strlen("unwind")) != 0,
		  "unwinds its stacks. Leave out --call-graph" },
		{ capture->overwrite || capture->most_size || capture->delay_ms ||
			  settings->control || sampling->no_inherit || target->by_thread ||
			  capture->no_samples,
		  "must see every thread from start to end, to know what is live. Leave out "
		  "--overwrite, --max-size, -D, --control, -i, --per-thread and -n" },
		{ capture->extra_fields & ~(u64)(PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER) ||
			  capture->branch_filter || capture->interrupt_registers ||
			  capture->user_registers || capture->kernel_chains_only ||
			  capture->counts_by_thread || sampling->all_kernel,
		  "records only a stack and a size. Leave out the options that add to a sample, "
		  "and "
		  "those for the kernel" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i].is_given)
			return error_usage("--alloc %s.", others[i].why_not);
	return NULL;
}

struct error *record_alloc_choose(struct record_settings *settings)
{
	u64 *interval = &settings->sampling.capture.alloc_interval;

	*interval = USUAL_INTERVAL;
	if (*settings->alloc && !text_to_u64(settings->alloc, 10, interval) &&
	    !text_to_size(settings->alloc, interval))
		*interval = 0;
	if (!*interval || *interval > LONGEST_INTERVAL)
		return error_usage("--alloc takes a size from 1 to 1G, as in --alloc=64K; not '%s'",
				   settings->alloc);
	settings->sampling.capture.if_no_samples =
		"no allocation was sampled. Record with a shorter interval, as in --alloc=4K.";
	return check_others(settings);
}
