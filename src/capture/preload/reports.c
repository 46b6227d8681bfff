/* System calls are made bare here: another library may wrap the functions, and allocate in them. */
#include "capture/preload/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BUCKET_SLOTS 7
#define CHUNK_BUCKETS 1024
#define MOST_CHUNKS 1024
#define CLAIMED ((const void *)1)
/* After so long, the recorder is taken to be stopped or killed. */
#define PATIENCE_SECONDS 2

/* The number of a bucket, from 1; or 0. */
typedef _Atomic uint32_t bucket_link;

struct bucket {
	block_slot slots[BUCKET_SLOTS];
	bucket_link next;
};

static const volatile struct heap_settings settings = { HEAP_SETTINGS_MARK };

__thread uint64_t bytes_left;
static __thread uint64_t random_state __attribute__((tls_model("initial-exec")));
uint64_t least_certain_count;
_Atomic uint8_t bucket_loads[LOAD_COUNT];
/* There is no lock, which a fork or a signal handler could find taken. Buckets are mapped as they
 * are needed, since a program may lock all of its memory. */
static bucket_link first_buckets[BUCKET_COUNT];
static _Atomic(struct bucket *) chunks[MOST_CHUNKS];
static _Atomic uint64_t buckets_used;
static bool has_bells;
static struct heap_flow *flow; /* NULL for another user than the recorder's */
static _Atomic uint64_t round_given_up = UINT64_MAX;

/* SplitMix64. */
static uint64_t next_random(void)
{
	struct timespec now;

	if (!random_state && !syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now))
		random_state = (uint64_t)syscall(SYS_gettid) << 40 ^ (uint64_t)now.tv_sec << 30 ^
			       (uint64_t)now.tv_nsec;

	uint64_t bits = random_state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static uint64_t longest_gap(void)
{
	uint64_t interval = settings.interval ?: 1;

	return interval + interval / 2;
}

/* From half the interval to one and a half times it. That is too uneven to keep in step with a
 * loop, and gives a long run of blocks a far steadier sum than exponential gaps would. */
static uint64_t draw_gap(void)
{
	return longest_gap() - next_random() % (settings.interval | 1);
}

/* As if the thread had started at any byte of an endless row of gaps, so that its first bytes have
 * the same chance as later ones. */
static uint64_t draw_first_gap(void)
{
	for (;;) {
		uint64_t gap = 1 + next_random() % longest_gap();

		if (gap <= draw_gap())
			return gap;
	}
}

static void draw_afresh(void)
{
	random_state = bytes_left = 0;
}

static bool wait_for_round(uint32_t round)
{
	flow->has_waiters = 1;
	return !syscall(SYS_futex, &flow->rounds, FUTEX_WAIT, round,
			&(struct timespec){ PATIENCE_SECONDS }) ||
	       errno != ETIMEDOUT;
}

static void wait_for_room(uint32_t cost)
{
	while (flow) {
		uint32_t round = flow->rounds, window = flow->window;
		size_t cpu = (size_t)sched_getcpu() % FLOW_LANES;

		if (!window || round == round_given_up)
			return;
		if (flow->lanes[cpu].sent - flow->lanes[cpu].taken < window) {
			flow->lanes[cpu].sent += cost;
			return;
		}
		if (!wait_for_round(round))
			round_given_up = round;
	}
}

static void ring(uintptr_t bell, uint64_t kind, uint64_t first, uint64_t second)
{
	int number = errno;

	if (!has_bells)
		return;
	wait_for_room(bell == BELL_WITH_STACK ? FLOW_STACK_COST : 1);
	errno = number;
#if defined(__x86_64__)
	/* The sample is of the instruction after the write, which must be of this function. */
	__asm__ volatile("movb $0, (%3); nop" ::"a"(kind), "b"(first), "c"(second), "r"(bell)
			 : "memory");
#elif defined(__aarch64__)
	register uint64_t x0 __asm__("x0") = kind, x1 __asm__("x1") = first,
			     x2 __asm__("x2") = second;

	__asm__ volatile("strb wzr, [%3]" ::"r"(x0), "r"(x1), "r"(x2), "r"(bell) : "memory");
#else
	(void)kind, (void)first, (void)second;
#endif
}

static void *map(uintptr_t address, size_t size, long flags, long fd)
{
	long mapped =
		syscall(SYS_mmap, address, size, (long)(PROT_READ | PROT_WRITE), flags, fd, 0L);

	return mapped == -1 ? NULL : (void *)mapped;
}

void reports_open(void)
{
	long fd = syscall(SYS_openat, AT_FDCWD, settings.flow_path, O_RDWR | O_CLOEXEC);

	if (fd >= 0) {
		flow = map(0, sizeof(*flow), MAP_SHARED, fd);
		syscall(SYS_close, fd);
	}
	has_bells = map(BELLS_ADDRESS, 1, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1) ==
		    (void *)BELLS_ADDRESS;
}

void reports_pause(bool is_paused)
{
	least_certain_count = is_paused ? UINT64_MAX : LEAST_CERTAIN_COUNT(settings.interval);
	bytes_left = is_paused ? UINT64_MAX : 0;
}

void report_start(bool sees_malloc)
{
	pthread_atfork(NULL, NULL, draw_afresh);
	ring(BELL_WITHOUT_STACK, HEAP_STARTED, sees_malloc, 0);
}

/* A load that has reached the top stays there. */
static void change_load(const void *block, int change)
{
	_Atomic uint8_t *load = &bucket_loads[bucket_of(block) % LOAD_COUNT];

	for (uint8_t old = *load;
	     old < UINT8_MAX && !atomic_compare_exchange_weak(load, &old, (uint8_t)(old + change));)
		;
}

static block_slot *replace_in(struct bucket *bucket, const void *old, const void *new)
{
	for (block_slot *slot = bucket->slots; slot < bucket->slots + BUCKET_SLOTS; slot++) {
		const void *expected = old;

		if (*slot == old && atomic_compare_exchange_strong(slot, &expected, new))
			return slot;
	}
	return NULL;
}

static struct bucket *follow(const bucket_link *link)
{
	uint32_t number = *link;

	return number ? &chunks[(number - 1) / CHUNK_BUCKETS][(number - 1) % CHUNK_BUCKETS] : NULL;
}

/* NULL if there is no more room. */
static struct bucket *follow_or_add(bucket_link *link)
{
	uint64_t index = *link ? UINT64_MAX : buckets_used++;
	struct bucket *unmapped = NULL;
	uint32_t none = 0;

	if (index / CHUNK_BUCKETS >= MOST_CHUNKS)
		return follow(link);
	if (!chunks[index / CHUNK_BUCKETS]) {
		int number = errno;
		size_t size = CHUNK_BUCKETS * sizeof(struct bucket);
		void *chunk = map(0, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);

		if (chunk && !atomic_compare_exchange_strong(&chunks[index / CHUNK_BUCKETS],
							     &unmapped, chunk))
			syscall(SYS_munmap, chunk, size);
		errno = number;
	}
	if (chunks[index / CHUNK_BUCKETS])
		atomic_compare_exchange_strong(link, &none, (uint32_t)index + 1);
	return follow(link);
}

static block_slot *add_block(const void *block)
{
	for (struct bucket *bucket = follow_or_add(&first_buckets[bucket_of(block)]); bucket;
	     bucket = follow_or_add(&bucket->next)) {
		block_slot *slot = replace_in(bucket, NULL, block);

		if (slot) {
			change_load(block, 1);
			return slot;
		}
	}
	return NULL;
}

block_slot *claim_block(const void *block)
{
	block_slot *slot = NULL;

	for (struct bucket *bucket = follow(&first_buckets[bucket_of(block)]);
	     block && bucket && !slot; bucket = follow(&bucket->next))
		slot = replace_in(bucket, block, CLAIMED);
	return slot;
}

void report_freed(block_slot *slot, const void *block)
{
	if (!slot)
		return;
	ring(BELL_WITHOUT_STACK, HEAP_FREED, (uintptr_t)slot, 0);
	change_load(block, -1);
	*slot = NULL;
}

void keep_block(block_slot *slot, const void *block)
{
	if (slot)
		*slot = block;
}

void *report_allocation(void *block, size_t size)
{
	if (!bytes_left) {
		bytes_left = draw_first_gap();
		if (is_surely_unsampled(size))
			return block;
	}
	if (size + 1 < least_certain_count)
		bytes_left += draw_gap() - (size + 1);
	if (!block)
		return NULL;
	/* If it is known, it was freed in some way that we do not see. */
	report_freed(claim_block(block), block);
	ring(BELL_WITH_STACK, HEAP_ALLOCATED, (uintptr_t)add_block(block), size);
	return block;
}
