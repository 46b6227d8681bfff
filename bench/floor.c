/* floor RECORDING: the least that a reader can do. One thread maps the file and hashes the words of
 * each sample. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Which words of the file's header say where the records are. */
#define DATA_OFFSET 5
#define DATA_SIZE 6

int main(int count, char **words)
{
	int fd = open(words[count - 1], O_RDONLY | O_CLOEXEC);
	struct stat status;
	uint64_t hash = 0;

	if (fstat(fd, &status))
		return 1;

	const uint64_t *file =
		mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (file == MAP_FAILED)
		return 1;

	const uint64_t *at = file + file[DATA_OFFSET] / 8, *end = at + file[DATA_SIZE] / 8;
	while (at < end) {
		const struct perf_event_header *record = (const void *)at;

		for (int i = 1; record->type == PERF_RECORD_SAMPLE && i < record->size / 8; i++)
			hash = (hash ^ at[i]) * 0x9e3779b97f4a7c15;
		at += record->size / 8;
	}
	printf("%jx\n", (uintmax_t)hash);
	return 0;
}
