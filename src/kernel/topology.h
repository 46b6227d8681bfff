/* Where each CPU sits. */
#pragma once

#include "kernel/host.h"
#include "perfdata/header.h"

/* An id that the machine does not give is 0. */
struct cpu_place {
	int socket, die, cluster, core, node;
	int cache_level, cache_id; /* -1 for a CPU without that level */
};

/* By CPU number. */
typedef VECTOR(struct cpu_place) topology;

/* `cache_level` is the level of interest, or 0 for the highest. */
void topology_from_host(const struct host *host, int cache_level, topology *places);
/* A header has no clusters. */
void topology_from_header(const struct header *header, int cache_level, topology *places);
/* Adds the section on caches to a header. */
void topology_describe_caches(const struct host *host, struct header *header);

static inline struct cpu_place topology_place(const topology *places, int cpu)
{
	return cpu >= 0 && (size_t)cpu < places->count ? places->items[cpu] :
							 (struct cpu_place){ 0 };
}
