#include "capture/listed_binaries.h"

#include "base/file.h"

#define XXH_INLINE_ALL
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#define MOST_IN_MEMORY (64 * KIB)

/* False if the same record has been seen. */
static bool is_new(struct pair_map *seen, const void *record, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(record, size);
	size_t count = seen->count;

	pair_map_set(seen, hash.low64, hash.high64, 1);
	return seen->count > count;
}

/* Without a scratch file, or room in it, the records stay in memory. */
static void move_to_scratch(struct listed_binaries *listed)
{
	struct output *records = &listed->records;

	if (!listed->has_scratch) {
		struct error *error = scratch_file_open(&listed->scratch);

		listed->has_scratch = !error;
		error_free(error);
	}
	if (listed->has_scratch &&
	    pwrite(listed->scratch, records->data, records->length, (off_t)listed->scratch_size) ==
		    (ssize_t)records->length) {
		listed->scratch_size += records->length;
		records->length = 0;
		pair_map_free(&listed->recent);
	}
}

void listed_binaries_add(struct listed_binaries *listed, const struct binary *binary)
{
	struct output *records = &listed->records;
	size_t start = records->length;

	if (!binary->id.size)
		return;
	record_add_build_id(records, &binary->id, binary->path,
			    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
						       PERF_RECORD_MISC_USER);
	if (!is_new(&listed->recent, records->data + start, records->length - start))
		records->length = start;
	if (records->length / MOST_IN_MEMORY > start / MOST_IN_MEMORY)
		move_to_scratch(listed);
}

static void add_new(struct pair_map *seen, const struct block *records, struct output *section)
{
	block_foreach(record, records)
		if (is_new(seen, record, record->size))
			output_bytes(section, record, record->size);
}

void listed_binaries_write(struct listed_binaries *listed, struct output *section)
{
	SCOPED(pair_map_free) struct pair_map seen = { 0 };
	size_t size = listed->scratch_size;

	if (size) {
		void *earlier = mmap(NULL, size, PROT_READ, MAP_PRIVATE, listed->scratch, 0);

		if (earlier == MAP_FAILED)
			out_of_memory();
		add_new(&seen, &(struct block){ earlier, size }, section);
		munmap(earlier, size);
	}
	add_new(&seen,
		&(struct block){ (const u8 *)output_string(&listed->records),
				 listed->records.length },
		section);
}

void listed_binaries_free(struct listed_binaries *listed)
{
	if (listed->has_scratch)
		close(listed->scratch);
	output_free(&listed->records);
	pair_map_free(&listed->recent);
}
