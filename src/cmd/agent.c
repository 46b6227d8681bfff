#include "base/text.h"
#include "binary/debuginfod.h"
#include "cmd/home.h"
#include "cmd/input.h"
#include "cmd/labels.h"
#include "cmd/record.h"
#include "cmd/signals.h"
#include "kernel/cgroup.h"
#include "store/collector.h"

#include <sys/utsname.h>

#define LAST_PATIENCE (30 * NS_PER_SECOND)
#define PATIENCE_AT_SIGNAL (3 * NS_PER_SECOND)
#define FIRST_REQUEST_SECONDS 5
#define LONGEST_INTERVAL 3600

struct agent_settings {
	struct sampling_settings sampling;
	struct input_settings input;
	word_list labels;
	const char *interval, *spool, *spool_size;
};

#define SETTINGS struct agent_settings

static const struct option options[] = {
	INCLUDE(store_name_options, input.store),
	OPTION(LIST, 0, "label", labels, "NAME=VALUE", "give all samples this label"),
	TEXT(0, "interval", interval, "TIME", "send a profile so often (10s)"),
	TEXT('p', "pid", sampling.capture.target.pids, "LIST", "sample these running processes"),
	FLAG(0, "descendants", sampling.capture.target.descendants,
	     "with -p: also the children that are running already, and theirs"),
	FLAG('a', "all-cpus", sampling.capture.target.all_cpus, "sample the whole system"),
	OPTION(LIST, 'G', "cgroup", sampling.cgroups, "NAME",
	       "sample this cgroup, and those in it"),
	TEXT('F', "freq", sampling.frequency, "HZ", "samples a second (19)"),
	FLAG(0, "wall", sampling.capture.wall, "also the time that threads wait"),
	TEXT('m', "mmap-pages", sampling.ring_size, "SIZE", "each CPU's buffer, as in 4M"),
	CHOICE(0, "language-frames", sampling.capture.language_frames,
	       "add the frames of Python, Java and JavaScript to stacks (default)"),
	FLAG(0, "no-ptrace", sampling.capture.no_ptrace,
	     "without BPF, do not stop threads to read a language's frames"),
	TEXT(0, "spool", spool, "DIR", "where profiles wait for the store (~/.local/state/sear)"),
	TEXT(0, "spool-size", spool_size, "SIZE", "past this, new profiles are dropped (100M)"),
	INCLUDE(name_options, input),
	{ 0 },
};

struct agent {
	SETTINGS *settings;
	struct invocation *invocation;
	struct intern_pool pool;
	label_vector labels;
	struct store_address address;
	struct spool spool;
	struct event_sources events;
	selector_vector selectors;
	struct binary_settings names;
	struct capture capture;
	struct collector_options collecting;
};

static struct error *parse_interval(const char *text, u64 *interval)
{
	u64 seconds;

	if ((!text_to_u64(text, 10, &seconds) && !length_parse(text, &seconds)) || !seconds ||
	    seconds > LONGEST_INTERVAL)
		return error_usage("--interval is from 1s to 1h, not '%s'", text);
	*interval = seconds * NS_PER_SECOND;
	return NULL;
}

static struct error *open_spool(struct agent *agent)
{
	const SETTINGS *settings = agent->settings;
	const char *name = agent->address.name;
	AUTO_FREE char *parent = NULL, *whole = strstr(name, "://") ? NULL : realpath(name, NULL);
	u64 size;

	if (!text_to_size(settings->spool_size, &size) || size < 4 * KIB)
		return error_usage("--spool-size is a size from 4K on, not '%s'",
				   settings->spool_size);
	TRY(home_expand(settings->spool, &parent));
	return spool_open(&agent->spool, parent, whole ?: name, size);
}

/* A store that is down now may come back. Any other fault would last, so it ends the agent. */
static struct error *try_store(const struct store_address *address)
{
	struct store_address hurried = *address;
	SCOPED(store_close) struct store store = { 0 };

	hurried.patience = FIRST_REQUEST_SECONDS;

	struct error *error = store_open(&store, &hurried, STORE_CREATE);
	error = error ?: store_check_writable(&store);
	if (!error || error->number != STORE_UNAVAILABLE)
		return error;
	error_free(error);
	return NULL;
}

static bool samples_have_cgroups(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "5.7") >= 0;
}

/* The kernel tells a cgroup's event nothing of a thread that is off the CPU. */
static struct error *choose_cgroup_later(struct agent *agent)
{
	struct selector *timer = vector_at(&agent->selectors, 0);
	AUTO_FREE char *path = realpath(timer->cgroup_path ?: "", NULL);
	AUTO_FREE char *root = NULL;

	TRY(cgroup_root(&agent->invocation->host, &root));
	if (!path || !text_starts(path, root))
		return error_new(
			"there is no cgroup '%s'. Name it relative to the root of the hierarchy.",
			*agent->settings->sampling.cgroups.items);
	agent->collecting.cgroup = intern_text(&agent->pool, path + strlen(root));
	free(timer->cgroup);
	free(timer->cgroup_path);
	timer->cgroup = timer->cgroup_path = NULL;
	return NULL;
}

static struct error *plan_sampling(struct agent *agent)
{
	struct sampling_settings *sampling = &agent->settings->sampling;
	struct capture_options *capture = &sampling->capture;
	const word_list *words = &agent->invocation->words;

	if (sampling->cgroups.count > 1 ||
	    (sampling->cgroups.count && strchr(*sampling->cgroups.items, ',')))
		return error_usage("-G takes one cgroup. Name one above them, or use -a.");
	capture->target.all_cpus |= sampling->cgroups.count > 0;
	if (!words->count && !capture->target.all_cpus && !capture->target.pids)
		return error_usage("say what to sample: a command, -p PID, -G CGROUP or -a");
	/* Time means the same on every host, as cycles do not. */
	vector_add(&sampling->events, "event");
	vector_add(&sampling->events, "cpu-clock");
	sampling->stacks = "unwind";

	struct error *error =
		sampling_parse(agent->invocation, sampling, &agent->events, &agent->selectors);
	vector_free(&sampling->events);
	TRY(error);
	TRY(names_parse(agent->invocation, &agent->settings->input, &agent->names));
	if (capture->wall && sampling->cgroups.count)
		TRY(choose_cgroup_later(agent));
	if (capture->wall)
		TRY(record_add_switch_event(capture));
	else if (samples_have_cgroups())
		capture->extra_fields = PERF_SAMPLE_CGROUP;
	sampling_choose_clock(capture);
	capture->skips_cgroups = capture->unhurried = true;
	capture->command = words->count ? (char *const *)words->items : NULL;
	capture->names = &agent->names;
	return NULL;
}

static struct error *work(struct agent *agent)
{
	struct invocation *invocation = agent->invocation;
	const SETTINGS *settings = agent->settings;
	struct collector_options *collecting = &agent->collecting;
	struct signal_watch *signals = invocation->host.signals;
	struct utsname system;

	uname(&system);
	*collecting = (struct collector_options){ &agent->labels, .spool = &agent->spool };
	TRY(store_address_parse(settings->input.store.name, &agent->address));
	TRY(labels_parse(&settings->labels, system.nodename, &agent->pool, &agent->labels));
	TRY(parse_interval(settings->interval, &collecting->interval));
	TRY(plan_sampling(agent));
	TRY(try_store(&agent->address));
	TRY(open_spool(agent));
	TRY(signals_watch(signals, true));
	TRY(capture_open(&agent->capture, &settings->sampling.capture));
	TRY(sender_start(&agent->address, &agent->spool, invocation->host.notices,
			 &collecting->sender));

	struct error *error = collector_run(&agent->capture, collecting);
	bool is_told = signal_watch_stop(signals);
	capture_close(&agent->capture);
	invocation->exit_code = workload_exit_code(&agent->capture.workload);
	agent->capture.options = NULL;
	sender_finish(collecting->sender, is_told || error ? PATIENCE_AT_SIGNAL : LAST_PATIENCE,
		      is_told ? NULL : signals);
	return error;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct agent agent = { settings, invocation };
	struct error *error = work(&agent);

	capture_close(&agent.capture);
	debuginfod_free(agent.names.debuginfod);
	selectors_free(&agent.selectors);
	event_sources_free(&agent.events);
	spool_free(&agent.spool);
	store_address_free(&agent.address);
	vector_free(&agent.labels);
	intern_pool_free(&agent.pool);
	return error;
}

const struct command agent_command = {
	.name = "agent",
	.summary = "sample all the time, and send the profiles to a store",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(.sampling.frequency = "19", .interval = "10s", .spool = "~/.local/state/sear",
		 .spool_size = "100M"),
	.run = run,
	.runs_program = true,
};
