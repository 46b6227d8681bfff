#include "capture/probe_runner.h"

#include "kernel/target.h"
#include "runtimes/probe_memory.h"

/* A system call costs more than a copy of this many bytes, and a probe's reads lie close together.
 */
#define PIECE_SIZE 1024ULL
#define PIECES 128

struct piece {
	u64 start, run;
	bool is_readable;
	u8 bytes[PIECE_SIZE];
};

struct probe_runner {
	struct probe_settings *settings;
	struct probe probe;
	struct probe_memory memory;
	struct piece pieces[PIECES];
	/* Of the run at hand. */
	u64 run;
	struct mirror_record head;
	struct output *out;
};

typedef struct probe_runner *probe_context;

#define PROBE_FUNCTION static

static inline bool probe_read(probe_context runner, void *to, size_t size, u64 address)
{
	int tid = (int)runner->probe.thread;

	if (size > 2 * PIECE_SIZE)
		return process_read(tid, address, to, size) == (s64)size;
	for (size_t done = 0, part; done < size; done += part) {
		u64 skipped = (address + done) % PIECE_SIZE, start = address + done - skipped;
		struct piece *piece = &runner->pieces[probe_mix(0, start) % PIECES];

		if (piece->start != start || piece->run != runner->run)
			piece->is_readable =
				process_read(tid, start, piece->bytes, PIECE_SIZE) == PIECE_SIZE;
		piece->start = start;
		piece->run = runner->run;
		if (!piece->is_readable) {
			memset(to, 0, size);
			return false;
		}
		part = MIN(size - done, PIECE_SIZE - skipped);
		memcpy((u8 *)to + done, piece->bytes + skipped, part);
	}
	return true;
}

static inline u64 probe_recall(probe_context runner, u64 key)
{
	return probe_memory_recall(&runner->memory, key);
}

static inline void probe_remember(probe_context runner, u64 key, u64 value)
{
	probe_memory_remember(&runner->memory, key, value);
}

static inline bool probe_knows(probe_context runner, const struct probe *probe, u64 key)
{
	return probe_memory_knows(&runner->memory, probe, key);
}

static void send(struct probe_runner *runner, struct probe_message *message, enum message_kind kind)
{
	mirror_record_add(runner->out, runner->head, message, probe_message_seal(message, kind));
}

static inline bool probe_tell(probe_context runner, struct probe *probe, u64 key, u64 size)
{
	if (size > PROBE_MESSAGE_SIZE)
		return false;
	probe->fact.key = key;
	probe->fact.size = size;
	send(runner, &probe->fact, MESSAGE_FACT);
	probe_memory_learn(&runner->memory, probe, key);
	return true;
}

#include "runtimes/probes.h"

struct probe_runner *probe_runner_new(struct probe_settings *settings)
{
	struct probe_runner *runner = NEW(struct probe_runner);

	runner->settings = settings;
	return runner;
}

void probe_runner_free(struct probe_runner *runner)
{
	free(runner);
}

bool probe_runner_run(struct probe_runner *runner, const struct probed_thread *thread,
		      struct mirror_record head, struct output *out)
{
	struct probe *probe = &runner->probe;

	if (!probe_settings_get(runner->settings, thread->pid, &probe->setting))
		return false;
	runner->run++;
	runner->head = head;
	runner->out = out;
	probe->program_counter = thread->program_counter;
	probe->stack_pointer = thread->stack_pointer;
	probe->frame_pointer = thread->frame_pointer;
	probe->thread_pointer = thread->thread_pointer;
	memcpy(probe->registers, thread->registers, sizeof(probe->registers));
	probe->process = (u32)thread->pid;
	probe->thread = (u32)thread->tid;
	probe->reading.key = probe->setting.stamp;
	probe_run(runner, probe);
	send(runner, &probe->reading, MESSAGE_READING);
	return true;
}
