#include "cache/limit.h"

#include "cache/entries.h"

#include <errno.h>

#define USUAL_BYTES (4096ULL * MIB)
/* Under the usual limit an entry counts for at least this. That bounds the number of entries, and
 * with it the time that it takes to list them. */
#define LEAST_CHARGE (64 * KIB)
/* A full cache is cut back by this part, so that it is not listed for every file. It is listed
 * again whenever that much has been added, since other recorders may be adding too. */
#define PARTS 8

u64 cache_limit_bytes(const struct cache_limit *limit)
{
	return limit->bytes == CACHE_USUAL_LIMIT ? USUAL_BYTES : limit->bytes;
}

static u64 charge(const struct cache_limit *limit, u64 size)
{
	return limit->bytes == CACHE_USUAL_LIMIT ? MAX(size, LEAST_CHARGE) : size;
}

static int compare_ages(const void *left, const void *right)
{
	return COMPARE(((const struct cache_entry *)left)->last_used,
		       ((const struct cache_entry *)right)->last_used);
}

static bool counts(const struct cache_limit *limit, const struct cache_entry *entry)
{
	return entry->is_evictable || limit->bytes != CACHE_USUAL_LIMIT;
}

/* If more than `most` is used, removes entries until `goal` is. */
static struct error *trim(struct cache_limit *limit, u64 most, u64 goal)
{
	SCOPED(cache_entries_free) cache_entry_vector entries = { 0 };
	u64 used = 0;

	cache_list(limit->directory, &entries);
	vector_sort(&entries, compare_ages);
	vector_foreach(entry, &entries)
		used += counts(limit, entry) ? charge(limit, entry->size) : 0;
	goal = used > most ? goal : used;
	vector_foreach(entry, &entries) {
		if (used <= goal || !counts(limit, entry))
			continue;
		TRY(cache_remove(limit->directory, entry));
		used -= charge(limit, entry->size);
		limit->removed_entries++;
		limit->removed_bytes += entry->size;
	}
	limit->room = MIN(most - used, cache_limit_bytes(limit) / PARTS);
	return NULL;
}

struct error *cache_limit_admit(struct cache_limit *limit, const struct build_id *id,
				const char *name, u64 size)
{
	u64 bytes = cache_limit_bytes(limit), wanted = charge(limit, size);

	if (bytes != CACHE_NO_LIMIT && wanted > bytes) {
		struct error *error = error_new("%s was not cached: it has %.3f MB, and the limit "
						"buildid.max-size is %.3f MB",
						name, (double)size / MIB, (double)bytes / MIB);

		error->number = EFBIG;
		return error;
	}
	if (bytes != CACHE_NO_LIMIT && wanted > limit->room)
		TRY(trim(limit, bytes - wanted, bytes - MAX(wanted, bytes / PARTS)));
	else
		limit->room -= MIN(wanted, limit->room);
	/* Who has asked for no limit means the entries to stay. */
	return bytes == CACHE_NO_LIMIT ? NULL : cache_add_evictable(limit->directory, id, name);
}

struct error *cache_limit_enforce(struct cache_limit *limit)
{
	return trim(limit, cache_limit_bytes(limit), cache_limit_bytes(limit));
}
