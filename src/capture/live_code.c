#include "capture/live_code.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/bpf/messages.h"
#include "kernel/target.h"
#include "replay/remedies.h"

#define PIECE_SIZE (4 * KIB)
#define PIECES 2048
#define VERDICTS 64
#define JAVA_OPTION "PreserveFramePointer"

struct piece {
	s32 pid;
	u64 start, size, read_at;
	u8 bytes[PIECE_SIZE + CODE_AHEAD];
};

struct verdict {
	s32 pid;
	const struct space *space;
	bool links;
};

struct live_code {
	const struct host *host;
	struct verdict verdicts[VERDICTS];
	clockid_t clock;
	struct piece *pieces[PIECES];
};

struct live_code *live_code_new(const struct host *host, clockid_t clock)
{
	struct live_code *code = NEW(struct live_code);

	code->host = host;
	code->clock = clock;
	return code;
}

void live_code_free(struct live_code *code)
{
	for (size_t i = 0; code && i < PIECES; i++)
		free(code->pieces[i]);
	free(code);
}

struct stack_region live_code_at(struct live_code *code, const struct sample *sample, u64 address)
{
	struct piece **place = &code->pieces[(address / PIECE_SIZE + (u32)sample->pid) % PIECES];
	struct piece *piece = *place = *place ?: NEW(struct piece);
	u8 now[CODE_AHEAD];
	s64 size = process_read(sample->tid, address, now, sizeof(now));
	u64 at = address - piece->start;

	if (size <= 0)
		return (struct stack_region){ 0 };
	if (piece->pid == sample->pid && at < piece->size && piece->size - at >= (u64)size &&
	    !memcmp(piece->bytes + at, now, (size_t)size))
		return (struct stack_region){ address,
					      piece->read_at < sample->time ? (u64)size : 0,
					      piece->bytes + at };

	piece->start = address & -PIECE_SIZE;
	size = process_read(sample->tid, piece->start, piece->bytes, sizeof(piece->bytes));
	piece->pid = sample->pid;
	piece->size = (u64)MAX(size, 0);
	piece->read_at = clock_ns(code->clock);
	return (struct stack_region){ 0 };
}

/* 1 if the file of procfs turns the option on, -1 if it turns it off anywhere, and else 0. */
static int java_option_in(const struct host *host, s32 pid, const char *name)
{
	AUTO_FREE char *path = format_text("%s/%d/%s", host->procfs, pid, name);
	size_t size = 0;
	AUTO_FREE char *words = file_read(path, &size);

	if (!words || memmem(words, size, ":-" JAVA_OPTION, strlen(":-" JAVA_OPTION)))
		return -1;
	return !!memmem(words, size, ":+" JAVA_OPTION, strlen(":+" JAVA_OPTION));
}

static bool java_links_frames(const struct host *host, s32 pid)
{
	int given = java_option_in(host, pid, "cmdline"),
	    inherited = java_option_in(host, pid, "environ");

	return given >= 0 && inherited >= 0 && given + inherited;
}

bool live_code_links_frames(struct live_code *code, s32 pid, const struct space *space)
{
	struct verdict *verdict = &code->verdicts[(u32)pid % VERDICTS];

	if (verdict->pid != pid || verdict->space != space) {
		enum runtime runtime = runtime_in(space);

		*verdict = (struct verdict){ pid, space,
					     runtime == RUNTIME_NODE ||
						     (runtime == RUNTIME_JAVA &&
						      java_links_frames(code->host, pid)) };
	}
	return verdict->links;
}

void live_code_forget_spaces(struct live_code *code)
{
	memset(code->verdicts, 0, sizeof(code->verdicts));
}
