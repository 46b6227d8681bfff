/* Loads and stores, counted by where they were served. */
#pragma once

#include "base/types.h"

/* A snoop has found the line modified in another core's cache (HITM), or has got it from a peer. */
enum access_count {
	COUNT_RECORDS,
	COUNT_LOCKED,
	COUNT_BLOCKED_BY_DATA,
	COUNT_BLOCKED_BY_ADDRESS,
	COUNT_UNMAPPED,
	COUNT_UNKNOWN,
	COUNT_LOADS,
	COUNT_LOAD_UNCACHED,
	COUNT_LOAD_IO,
	COUNT_LOAD_MISS,
	COUNT_LOAD_NO_ADDRESS,
	COUNT_FILL_BUFFER,
	COUNT_L1,
	COUNT_L2,
	COUNT_LAST_LEVEL,
	COUNT_REMOTE_HIT,
	COUNT_LOCAL_MEMORY,
	COUNT_REMOTE_MEMORY,
	COUNT_EXCLUSIVE,
	COUNT_SHARED,
	COUNT_REMOTE_HITM,
	COUNT_LOCAL_HITM,
	COUNT_REMOTE_PEER,
	COUNT_LOCAL_PEER,
	COUNT_STORES,
	COUNT_STORE_UNCACHED,
	COUNT_STORE_NO_ADDRESS,
	COUNT_STORE_HIT,
	COUNT_STORE_MISS,
	COUNT_STORE_NO_LEVEL,
	ACCESS_COUNTS
};

/* A set of them has a bit for each. */
#define COUNTED(name) BIT(COUNT_##name)
#define ANY_HITM (COUNTED(LOCAL_HITM) | COUNTED(REMOTE_HITM))
#define ANY_PEER (COUNTED(LOCAL_PEER) | COUNTED(REMOTE_PEER))
#define LOADS_BEYOND_CACHES                                                     \
	(COUNTED(LOCAL_MEMORY) | COUNTED(REMOTE_MEMORY) | COUNTED(REMOTE_HIT) | \
	 COUNTED(REMOTE_HITM))
#define SERVED_LOADS                                                              \
	(COUNTED(FILL_BUFFER) | COUNTED(L1) | COUNTED(L2) | COUNTED(LAST_LEVEL) | \
	 COUNTED(LOCAL_HITM) | LOADS_BEYOND_CACHES)
#define SERVED_STORES (COUNTED(STORE_HIT) | COUNTED(STORE_MISS) | COUNTED(STORE_NO_LEVEL))

struct access_counts {
	u64 of[ACCESS_COUNTS];
};

/* The set that one access counts for. */
u64 access_classify(u64 data_source, u64 address);
void access_counts_add(struct access_counts *counts, u64 set);
u64 access_counts_sum(const struct access_counts *counts, u64 set);
