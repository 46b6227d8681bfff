#include "capture/probe_settings.h"

#include "base/file.h"
#include "replay/survivors.h"

/* In a process's `stat`, counted from its state. */
#define START_CODE_FIELD 23
#define MOST_TRIES 8

struct unfinished {
	s32 pid;
	u32 tries;
};

struct probe_settings {
	const struct host *host;
	const struct bpf_stacks *bpf;
	pthread_mutex_t mutex;
	struct pair_map by_pid; /* a setting that is dropped has no kind */
	VECTOR(struct unfinished) unfinished;
	u32 generation;
};

struct probe_settings *probe_settings_new(const struct host *host, const struct bpf_stacks *bpf)
{
	struct probe_settings *settings = NEW(struct probe_settings);

	settings->host = host;
	settings->bpf = bpf;
	return settings;
}

void probe_settings_free(struct probe_settings *settings)
{
	if (!settings)
		return;
	pair_map_foreach(slot, &settings->by_pid)
		free(slot->value.pointer);
	pair_map_free(&settings->by_pid);
	vector_free(&settings->unfinished);
	free(settings);
}

static struct probe_setting *find(const struct probe_settings *settings, s32 pid)
{
	return pair_map_get(&settings->by_pid, (u32)pid, 0).pointer;
}

static void store(struct probe_settings *settings, s32 pid, const struct probe_setting *setting)
{
	struct probe_setting *old = find(settings, pid);

	if (old)
		*old = *setting;
	else if (setting->kind)
		pair_map_set_pointer(&settings->by_pid, (u32)pid, 0,
				     copy_bytes(setting, sizeof(*setting)));
}

/* False if procfs does not give the process's program, as before the end of an exec. */
static bool publish(const struct probe_settings *settings, s32 pid,
		    const struct probe_setting *setting)
{
	AUTO_FREE char *line = file_read_value("%s/%d/stat", settings->host->procfs, pid);
	char *field = line ? strrchr(line, ')') : NULL;
	struct program_key program;

	for (int i = 0; field && i <= START_CODE_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;
	program.start_code = strtoull(field, &field, 10);
	program.end_code = strtoull(field, &field, 10);
	program.start_stack = strtoull(field, &field, 10);
	if (!program.start_stack || !program.end_code)
		return false;
	bpf_stacks_set_probe(settings->bpf, &program, setting);
	return true;
}

void probe_settings_set(struct probe_settings *settings, s32 pid, const struct program_key *program,
			const struct probe_setting *setting)
{
	bool is_published = !settings->bpf || program || publish(settings, pid, setting);

	if (settings->bpf && program)
		bpf_stacks_set_probe(settings->bpf, program, setting);
	LOCK(&settings->mutex);
	store(settings, pid, setting);
	if (!is_published)
		vector_add(&settings->unfinished, (struct unfinished){ pid });
}

void probe_settings_catch_up(struct probe_settings *settings)
{
	size_t count = 0;
	LOCK(&settings->mutex);

	vector_foreach(each, &settings->unfinished) {
		const struct probe_setting *setting = find(settings, each->pid);

		if (setting && setting->kind && !publish(settings, each->pid, setting) &&
		    ++each->tries < MOST_TRIES)
			settings->unfinished.items[count++] = *each;
	}
	settings->unfinished.count = count;
}

void probe_settings_inherit(struct probe_settings *settings, s32 child, s32 parent)
{
	LOCK(&settings->mutex);
	store(settings, child, find(settings, parent) ?: &(struct probe_setting){ 0 });
}

void probe_settings_drop(struct probe_settings *settings, s32 pid)
{
	LOCK(&settings->mutex);
	store(settings, pid, &(struct probe_setting){ 0 });
}

void probe_settings_sweep(struct probe_settings *settings, u32 generation)
{
	LOCK(&settings->mutex);
	SCOPED(pair_map_free) struct pair_map old = settings->by_pid;

	settings->by_pid = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old) {
		struct probe_setting *setting = slot->value.pointer;

		if (setting->kind && !thread_is_gone((s32)slot->first, (s32)slot->first))
			pair_map_set_pointer(&settings->by_pid, slot->first, 0, setting);
		else
			free(setting);
	}
	if (settings->bpf && generation != settings->generation)
		bpf_stacks_set_generation(settings->bpf, generation);
	settings->generation = generation;
}

bool probe_settings_get(struct probe_settings *settings, s32 pid, struct probe_setting *setting)
{
	LOCK(&settings->mutex);
	const struct probe_setting *found = find(settings, pid);

	if (!found || !found->kind)
		return false;
	*setting = *found;
	setting->generation = settings->generation;
	return true;
}
