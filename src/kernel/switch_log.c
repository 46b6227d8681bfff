#include "kernel/switch_log.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A thread that has had more CPU time than this since it slept has been back in its program. */
#define LONGEST_WAKING (500 * NS_PER_US)

struct switch_record {
	struct record header;
	u64 time;
};

void switch_log_open(struct switch_log *log, int tid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = PERF_SAMPLE_TIME,
					.sample_id_all = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.context_switch = 1,
					.write_backward = 1,
					.use_clockid = 1,
					.clockid = CLOCK_MONOTONIC };
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	*log = (struct switch_log){ 0 };
	if (fd < 0)
		return;

	/* The kernel overwrites a ring that we cannot write to. The mapping keeps the event. */
	ring_map(&log->ring, fd, ring_page_size(), PROT_READ);
	close(fd);
}

void switch_log_close(struct switch_log *log)
{
	ring_unmap(&log->ring);
}

u64 switch_log_sleep_start(const struct switch_log *log)
{
	const struct ring *ring = &log->ring;
	u64 head = ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
	u64 ran = 0, later = 0, stopped = 0;

	/* The head counts down from zero, so the newest record comes first. */
	for (u64 back = 0; back < MIN(-head, ring->size); back += sizeof(struct switch_record)) {
		const struct switch_record *record =
			(const void *)((const u8 *)ring->page + ring->size +
				       (head + back) % ring->size);
		u16 misc = record->header.misc;

		stopped = stopped ?: record->time;
		ran += misc & PERF_RECORD_MISC_SWITCH_OUT ? 0 : later - record->time;
		later = record->time;
		if (ran > LONGEST_WAKING)
			return stopped;
		if (back && misc & PERF_RECORD_MISC_SWITCH_OUT &&
		    !(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
			return record->time;
	}
	return 0;
}
