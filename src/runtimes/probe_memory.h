/* What the probes on one CPU, or in one thread, remember. A new entry takes the place of any other.
 */
#pragma once

#include "runtimes/probe.h"

#include <stdbool.h>

#define PROBE_KNOWN_FACTS 32768U
#define PROBE_RECALLED 8192U

struct probe_memory {
	__u64 known[PROBE_KNOWN_FACTS];
	struct {
		__u64 key, value;
	} recalled[PROBE_RECALLED];
};

static inline __u64 probe_memory_recall(const struct probe_memory *memory, __u64 key)
{
	__u64 at = probe_mix(0, key) % PROBE_RECALLED;

	return memory->recalled[at].key == key ? memory->recalled[at].value : 0;
}

static inline void probe_memory_remember(struct probe_memory *memory, __u64 key, __u64 value)
{
	__u64 at = probe_mix(0, key) % PROBE_RECALLED;

	memory->recalled[at].key = key;
	memory->recalled[at].value = value;
}

static inline __u64 probe_fact_token(const struct probe *probe, __u64 key)
{
	return probe_mix(probe_mix(1, probe->setting.generation), key);
}

static inline bool probe_memory_knows(const struct probe_memory *memory, const struct probe *probe,
				      __u64 key)
{
	__u64 token = probe_fact_token(probe, key);

	return memory->known[token % PROBE_KNOWN_FACTS] == token;
}

static inline void probe_memory_learn(struct probe_memory *memory, const struct probe *probe,
				      __u64 key)
{
	__u64 token = probe_fact_token(probe, key);

	memory->known[token % PROBE_KNOWN_FACTS] = token;
}
