#include "analysis/access_counts.h"

#include "perfdata/data_source.h"

#define SNOOPED_PEER 2
#define HOPS_WITHIN_NODE 1

static bool is_remote(u64 source)
{
	const u64 older_bits = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 |
			       PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2;

	return SOURCE_PART(source, LVL, 14) & older_bits ||
	       (SOURCE_PART(source, REMOTE, 1) && SOURCE_PART(source, HOPS, 3) != HOPS_WITHIN_NODE);
}

static u64 classify_load(u64 source)
{
	u64 snoop = SOURCE_PART(source, SNOOP, 5);
	bool remote = is_remote(source), modified = snoop & PERF_MEM_SNOOP_HITM;
	u64 peer = !(SOURCE_PART(source, SNOOPX, 2) & SNOOPED_PEER) ? 0 :
		   remote					    ? COUNTED(REMOTE_PEER) :
								      COUNTED(LOCAL_PEER);

	switch (data_source_level(source)) {
	case PERF_MEM_LVLNUM_NA:
		return SOURCE_PART(source, LVL, 14) & PERF_MEM_LVL_MISS ? COUNTED(LOAD_MISS) : 0;
	case LEVEL_UNCACHED:
		return COUNTED(LOAD_UNCACHED);
	case LEVEL_IO:
		return COUNTED(LOAD_IO);
	case PERF_MEM_LVLNUM_LFB:
	case LEVEL_L2_BUFFER:
		return COUNTED(FILL_BUFFER);
	case PERF_MEM_LVLNUM_L1:
		return COUNTED(L1);
	case PERF_MEM_LVLNUM_L2:
		return (modified ? COUNTED(LOCAL_HITM) : COUNTED(L2)) | peer;
	case PERF_MEM_LVLNUM_RAM:
	case PERF_MEM_LVLNUM_PMEM:
	case LEVEL_CXL:
	case LEVEL_MEMORY_SIDE_CACHE:
		return (remote ? COUNTED(REMOTE_MEMORY) : COUNTED(LOCAL_MEMORY)) |
		       (snoop & PERF_MEM_SNOOP_HIT ? COUNTED(SHARED) : COUNTED(EXCLUSIVE));
	default:
		if (remote)
			return (modified ? COUNTED(REMOTE_HITM) : COUNTED(REMOTE_HIT)) | peer;
		return (modified ? COUNTED(LOCAL_HITM) : COUNTED(LAST_LEVEL)) | peer;
	}
}

static u64 classify_store(u64 source)
{
	u64 bits = SOURCE_PART(source, LVL, 14);
	u32 level = data_source_level(source);

	if (bits & PERF_MEM_LVL_MISS && bits & PERF_MEM_LVL_L1)
		return COUNTED(STORE_MISS);
	return level == PERF_MEM_LVLNUM_L1 ? COUNTED(STORE_HIT) :
	       level == LEVEL_UNCACHED	   ? COUNTED(STORE_UNCACHED) :
	       level == PERF_MEM_LVLNUM_NA ? COUNTED(STORE_NO_LEVEL) :
					     COUNTED(STORE_MISS);
}

u64 access_classify(u64 source, u64 address)
{
	u64 operation = SOURCE_PART(source, OP, 5), blocked = SOURCE_PART(source, BLK, 3);
	u64 set = COUNTED(RECORDS) |
		  (SOURCE_PART(source, LOCK, 2) & PERF_MEM_LOCK_LOCKED ? COUNTED(LOCKED) : 0) |
		  (blocked & PERF_MEM_BLK_DATA ? COUNTED(BLOCKED_BY_DATA) : 0) |
		  (blocked & PERF_MEM_BLK_ADDR ? COUNTED(BLOCKED_BY_ADDRESS) : 0);

	if (operation & PERF_MEM_OP_LOAD)
		return set | COUNTED(LOADS) |
		       (address ? classify_load(source) : COUNTED(LOAD_NO_ADDRESS));
	if (operation & PERF_MEM_OP_STORE)
		return set | COUNTED(STORES) |
		       (address ? classify_store(source) : COUNTED(STORE_NO_ADDRESS));
	return set | COUNTED(UNKNOWN);
}

void access_counts_add(struct access_counts *counts, u64 set)
{
	for (; set; set &= set - 1)
		counts->of[__builtin_ctzll(set)]++;
}

u64 access_counts_sum(const struct access_counts *counts, u64 set)
{
	u64 sum = 0;

	for (; set; set &= set - 1)
		sum += counts->of[__builtin_ctzll(set)];
	return sum;
}
