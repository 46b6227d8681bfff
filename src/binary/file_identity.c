#include "binary/file_identity.h"

#include "base/hash.h"
#include "base/memory.h"

#include <endian.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's generations have 32 bits. */
#define STAMP_MARK BIT(63)
#define STAMP_TIME_BITS (BIT(24) - 1)
#define HASHED_SIZE (128 * KIB)

u64 file_stamp(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return 0;

	size_t half = MIN((size_t)status.st_size / 2 + 1, HASHED_SIZE);
	AUTO_FREE u8 *ends = allocate(2, half);
	if (pread(fd, ends, half, 0) < 0 ||
	    pread(fd, ends + half, half, MAX(status.st_size - (off_t)half, 0)) < 0)
		return 0;

	u64 time = hash_pair((u64)status.st_mtim.tv_sec, (u64)status.st_mtim.tv_nsec);
	u64 contents = hash_bytes(ends, 2 * half, hash_pair((u64)status.st_size, 0));
	return STAMP_MARK | (contents & ~STAMP_TIME_BITS) | (time & STAMP_TIME_BITS);
}

bool file_is_stamped(const struct file_identity *file)
{
	return file->generation & STAMP_MARK;
}

struct build_id file_cache_id(const struct file_identity *file)
{
	struct build_id id = { BUILD_ID_MAX, "........sear's stamp" };
	u64 stamp = htole64(file->generation);

	memcpy(id.bytes, &stamp, sizeof(stamp));
	return file_is_stamped(file) ? id : (struct build_id){ 0 };
}

/* Devices say nothing: each container has its own for the files of a shared image. A list of
 * mappings from procfs has no generations. */
bool files_differ(const struct file_identity *one, const struct file_identity *other)
{
	bool comparable = one->generation && other->generation &&
			  file_is_stamped(one) == file_is_stamped(other);

	if (comparable && file_is_stamped(one))
		return one->generation != other->generation;
	return one->inode && other->inode &&
	       (one->inode != other->inode || (comparable && one->generation != other->generation));
}

bool files_may_be_copies(const struct file_identity *one, const struct file_identity *other)
{
	return file_is_stamped(one) && file_is_stamped(other) &&
	       !((one->generation ^ other->generation) & ~STAMP_TIME_BITS);
}

bool file_is_the_one(int fd, const struct file_identity *file)
{
	struct stat status;
	long generation = 0;

	if (file_is_stamped(file))
		return file_stamp(fd) == file->generation;
	if (fstat(fd, &status))
		return false;
	ioctl(fd, FS_IOC_GETVERSION, &generation);
	return !files_differ(file, &(struct file_identity){ .inode = status.st_ino,
							    .generation = (u32)generation });
}

bool file_may_be_copy(int fd, const struct file_identity *file)
{
	return !file_is_stamped(file) || !((file_stamp(fd) ^ file->generation) & ~STAMP_TIME_BITS);
}
