#include "binary/inflated.h"

#include "base/file.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_SIZE (4096 * MIB)
/* No deflate stream expands further, so a header that says more is damaged. */
#define MAX_EXPANSION 1032
#define LEAST_SCRATCH_SIZE (32 * MIB)
/* The kernel may map all of a piece when one byte of it is looked at. */
#define PIECE (64 * KIB)
#define RELEASE_STEP (4 * MIB)

struct inflater {
	struct packed packed;
	size_t taken, released; /* of the stored bytes */
	ZSTD_DStream *zstd;
	struct inflate_state *zlib;
	bool has_ended;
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

/* -1 where there is no room for it. */
static int open_scratch(u64 size)
{
	int fd = -1;

	if (size >= LEAST_SCRATCH_SIZE)
		error_free(scratch_file_open(&fd));
	if (fd >= 0 && fallocate(fd, 0, 0, (off_t)size))
		close_scoped(&fd);
	return fd;
}

static struct inflated inflate_all(struct inflater *inflater, struct progress *progress)
{
	u64 size = inflater->packed.size;
	AUTO_CLOSE int fd = open_scratch(size);
	u8 *bytes = malloc(fd < 0 ? size : PIECE);
	bool is_sound = bytes;

	for (u64 done = 0; is_sound && done < size; done += PIECE) {
		size_t part = MIN(PIECE, size - done);

		is_sound = inflate_piece(inflater, bytes + (fd < 0 ? done : 0), part,
					 done + part == size) &&
			   (fd < 0 || file_write_all(fd, bytes, part));
		release_taken(inflater);
		progress_update(progress, done, size);
	}
	if (is_sound && fd < 0)
		return (struct inflated){ bytes, size };
	free(bytes);

	void *mapped = is_sound ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
	return mapped == MAP_FAILED ? (struct inflated){ 0 } :
				      (struct inflated){ mapped, size, true };
}

struct inflated inflated_from(struct packed packed, struct progress progress)
{
	struct inflater inflater = { packed };

	if (!packed.size || packed.size > MAX_SIZE ||
	    packed.size / MAX_EXPANSION > packed.stored.left || !packed.stored.left)
		return (struct inflated){ 0 };
	if (!packed.is_zstd) {
		inflater.zlib = NEW(struct inflate_state);
		isal_inflate_init(inflater.zlib);
		inflater.zlib->crc_flag = ISAL_ZLIB;
	} else if (!(inflater.zstd = ZSTD_createDStream())) {
		out_of_memory();
	}

	struct inflated inflated = inflate_all(&inflater, &progress);
	progress_end(&progress);
	ZSTD_freeDStream(inflater.zstd);
	free(inflater.zlib);
	return inflated;
}

void inflated_free(struct inflated inflated)
{
	if (inflated.is_mapped)
		munmap(inflated.bytes, inflated.size);
	else
		free(inflated.bytes);
}
