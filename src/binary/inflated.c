#include "binary/inflated.h"

#include "base/file.h"
#include "base/workers.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_SIZE (4096 * MIB)
/* No deflate stream expands further, so a header that says more is damaged. */
#define MAX_EXPANSION 1032
#define LEAST_OVERLAPPED_SIZE (2 * MIB)
#define LEAST_SCRATCH_SIZE (32 * MIB)
/* The kernel may map all of a piece when one byte of it is looked at. */
#define PIECE (64 * KIB)
#define RELEASE_STEP (4 * MIB)
#define PAUSE_US 1000

struct inflater {
	struct packed packed;
	size_t taken, released; /* of the stored bytes */
	ZSTD_DStream *zstd;
	struct inflate_state *zlib;
	bool has_ended;

	struct progress progress;
	struct inflated contents;
	int fd; /* of the scratch file, or -1 */
	_Atomic u64 done; /* UINT64_MAX once no more will come */
	bool is_sound;
	pthread_t thread;
};

/* False on damage. */
static bool step(struct inflater *inflater, ZSTD_outBuffer *out)
{
	const struct cursor *stored = &inflater->packed.stored;
	ZSTD_inBuffer in = { stored->at, stored->left, inflater->taken };
	struct inflate_state *zlib = inflater->zlib;

	if (inflater->zstd) {
		size_t result = ZSTD_decompressStream(inflater->zstd, out, &in);

		inflater->taken = in.pos;
		inflater->has_ended = !result;
		return !ZSTD_isError(result);
	}
	zlib->next_in = (u8 *)stored->at + in.pos;
	zlib->avail_in = (u32)MIN(in.size - in.pos, UINT32_MAX);
	zlib->next_out = (u8 *)out->dst + out->pos;
	zlib->avail_out = (u32)(out->size - out->pos);

	int result = isal_inflate(zlib);
	inflater->taken = (size_t)(zlib->next_in - stored->at);
	inflater->has_ended = zlib->block_state == ISAL_BLOCK_FINISH;
	out->pos = out->size - zlib->avail_out;
	return result == ISAL_DECOMP_OK;
}

/* With the last piece, the data must end, and so its checksum has been seen. */
static bool inflate_piece(struct inflater *inflater, void *bytes, size_t size, bool is_last)
{
	ZSTD_outBuffer out = { bytes, size, 0 };

	while (out.pos < size || (is_last && !inflater->has_ended)) {
		size_t before = inflater->taken + out.pos;

		if (!step(inflater, &out) || (inflater->taken + out.pos == before &&
					      (out.pos < size || !inflater->has_ended)))
			return false;
	}
	return true;
}

static void release_taken(struct inflater *inflater)
{
	const u8 *from = inflater->packed.stored.at + inflater->released;
	size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)from % page;

	if (!inflater->packed.is_mapped ||
	    inflater->taken < inflater->released + skipped + RELEASE_STEP)
		return;
	madvise((void *)(from + skipped), RELEASE_STEP, MADV_DONTNEED);
	inflater->released += skipped + RELEASE_STEP;
}

/* It stays -1 where there is no room. */
static void map_scratch(struct inflater *inflater)
{
	u64 size = inflater->packed.size;
	void *bytes = MAP_FAILED;
	struct rlimit limit;

	/* To pass that limit would be a signal. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur)
		error_free(scratch_file_open(&inflater->fd));
	if (inflater->fd >= 0 && !fallocate(inflater->fd, 0, 0, (off_t)size))
		bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, inflater->fd, 0);
	if (bytes == MAP_FAILED) {
		close_scoped(&inflater->fd);
		return;
	}
	madvise(bytes, size, MADV_RANDOM);
	inflater->contents = (struct inflated){ bytes, size, true };
}

static struct inflater *inflater_new(struct packed packed, struct progress progress)
{
	struct inflater *inflater = NEW(struct inflater);

	*inflater = (struct inflater){ packed, .progress = progress, .fd = -1 };
	if (!packed.size || packed.size > MAX_SIZE ||
	    packed.size / MAX_EXPANSION > packed.stored.left || !packed.stored.left)
		return inflater;
	if (!packed.is_zstd) {
		inflater->zlib = NEW(struct inflate_state);
		isal_inflate_init(inflater->zlib);
		inflater->zlib->crc_flag = ISAL_ZLIB;
	} else if (!(inflater->zstd = ZSTD_createDStream())) {
		out_of_memory();
	}
	if (packed.size >= LEAST_SCRATCH_SIZE)
		map_scratch(inflater);
	else
		inflater->contents =
			(struct inflated){ allocate_to_fill(packed.size, 1), packed.size };
	if (!inflater->contents.bytes)
		inflater->contents = (struct inflated){ malloc(packed.size), packed.size };
	return inflater;
}

static void *inflate_all(void *context)
{
	struct inflater *inflater = context;
	const struct inflated contents = inflater->contents;
	AUTO_FREE u8 *piece = contents.is_mapped ? reallocate(NULL, PIECE, 1) : NULL;
	bool is_sound = contents.bytes;

	for (u64 done = 0; is_sound && done < contents.size; inflater->done = done += PIECE) {
		size_t part = MIN(PIECE, contents.size - done);

		is_sound = inflate_piece(inflater, piece ?: (u8 *)contents.bytes + done, part,
					 done + part == contents.size) &&
			   (!piece || file_write_all(inflater->fd, piece, part));
		release_taken(inflater);
		progress_update(&inflater->progress, done, contents.size);
	}
	progress_end(&inflater->progress);
	inflater->is_sound = is_sound;
	inflater->done = UINT64_MAX;
	return NULL;
}

/* Gives whether the data was sound. */
static bool inflater_free(struct inflater *inflater)
{
	bool is_sound = inflater->is_sound;

	close_scoped(&inflater->fd);
	ZSTD_freeDStream(inflater->zstd);
	free(inflater->zlib);
	free(inflater);
	return is_sound;
}

struct inflated inflated_from(struct packed packed, struct progress progress)
{
	struct inflater *inflater = inflater_new(packed, progress);
	struct inflated contents = inflater->contents;

	inflate_all(inflater);
	if (inflater_free(inflater))
		return contents;
	inflated_free(contents);
	return (struct inflated){ 0 };
}

struct inflater *inflater_start(struct packed packed, struct progress progress,
				struct inflated *contents)
{
	if (packed.size < LEAST_OVERLAPPED_SIZE || workers_available() < 2)
		return NULL;

	struct inflater *inflater = inflater_new(packed, progress);
	if (inflater->contents.bytes && thread_start(&inflater->thread, inflate_all, inflater)) {
		*contents = inflater->contents;
		return inflater;
	}
	inflated_free(inflater->contents);
	inflater_free(inflater);
	return NULL;
}

void inflater_await(const struct inflater *inflater, u64 size)
{
	while (inflater->done < size)
		usleep(PAUSE_US);
}

bool inflater_finish(struct inflater *inflater)
{
	pthread_join(inflater->thread, NULL);
	return inflater_free(inflater);
}

void inflated_free(struct inflated inflated)
{
	if (inflated.is_mapped)
		munmap(inflated.bytes, inflated.size);
	else
		free(inflated.bytes);
}
