#include "binary/jit_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/binary.h"
#include "binary/cache_paths.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OF_ANOTHER_USER EKEYREJECTED
/* A process's start and a file's time are both rounded down to the kernel's tick. */
#define TICKS_OF_DOUBT (20 * NS_PER_MS)

struct PACKED jit_id {
	u8 unique[6], mark[2];
	u32 user; /* both little-endian */
	u64 started;
};

static const u8 mark[2] = { 'J', 'T' };

struct build_id jit_id_make(u64 unique, const struct jit_owner *owner)
{
	struct jit_id id = { .user = htole32(owner->user), .started = htole64(owner->started) };

	memcpy(id.unique, &unique, sizeof(id.unique));
	memcpy(id.mark, mark, sizeof(mark));
	return build_id_from(&id, sizeof(id));
}

bool jit_id_owner(const struct build_id *id, struct jit_owner *owner)
{
	struct jit_id fields;

	memcpy(&fields, id->bytes, sizeof(fields));
	*owner = (struct jit_owner){ le32toh(fields.user), le64toh(fields.started) };
	return !memcmp(fields.mark, mark, sizeof(mark));
}

static int fault_of(const struct stat *status, const struct jit_owner *owner, u32 other_user)
{
	u64 written = timespec_ns(status->st_mtim);

	if (!S_ISREG(status->st_mode))
		return S_ISLNK(status->st_mode) ? ELOOP :
		       S_ISDIR(status->st_mode) ? EISDIR :
						  ENODEV;
	if (status->st_nlink > 1)
		return EMLINK;
	if ((u64)status->st_size > LARGEST_JIT_FILE)
		return EFBIG;
	if (!owner)
		return 0;
	if (status->st_uid != owner->user && status->st_uid != other_user)
		return OF_ANOTHER_USER;
	return written + TICKS_OF_DOUBT < owner->started ||
			       (owner->replaced && written + TICKS_OF_DOUBT >= owner->replaced) ?
		       ESTALE :
		       0;
}

int jit_file_accept(int fd, const struct jit_owner *owner, u32 other_user)
{
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) || (errno = fault_of(&status, owner, other_user))))
		close_scoped(&fd);
	return fd;
}

const char *jit_file_refusal(int number)
{
	switch (number) {
	case ELOOP:
		return "is a symbolic link. Have the program write the file itself";
	case EMLINK:
		return "has several hard links. Have the program write the file itself";
	case EFBIG:
		return "is larger than 1 GiB. Record a shorter run of the program";
	case OF_ANOTHER_USER:
		return "belongs to another user than the process. Have the program write it, or "
		       "change its owner";
	case ESTALE:
		return "was written while another process had that pid. Have this program write "
		       "a map too";
	default:
		return NULL;
	}
}

/* Files that the user has brought, by a copy or with --symfs, have lost their owner. */
static int open_at_path(const struct binary *binary)
{
	struct jit_owner owner;
	bool knows_owner = jit_id_owner(&binary->id, &owner) && !binary->settings->symfs;
	struct stat status;

	owner.replaced = binary->pid_reused_at;
	/* Look before opening: opening a device can itself have effects. */
	if (lstat(binary->symbol_path, &status) || (errno = fault_of(&status, NULL, 0)))
		return -1;
	return jit_file_accept(open(binary->symbol_path,
				    O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW),
			       knows_owner ? &owner : NULL,
			       binary->settings->open_held ? owner.user : geteuid());
}

int jit_file_open(struct binary *binary)
{
	const struct binary_settings *settings = binary->settings;
	AUTO_FREE char *copy = cache_path(settings->cache, &binary->id, CACHE_JIT);
	bool has_copy = binary->id.size && file_exists(copy);

	free(binary->symbol_path);
	binary->symbol_path = has_copy ? copy_text(copy) :
					 format_text("%s%s", settings->symfs ?: "", binary->path);
	if (settings->open_held) {
		int fd = settings->open_held(settings->holder, binary);

		if (fd >= 0 || errno != NOT_HELD)
			return fd;
	}
	return has_copy ? file_open_regular(copy) : open_at_path(binary);
}
