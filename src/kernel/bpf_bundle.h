/* BPF programs and their maps, from an object that is built into sear. libbpf is loaded on demand.
 */
#pragma once

#include "base/library.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* A zero-filled one is closed. */
struct bpf_bundle {
	void *library;
	struct bpf_object *object;
};

/* A call of libbpf. */
#define BPF(bundle, ...) LIBRARY_CALL((bundle)->library, __VA_ARGS__)

/* It is not yet in the kernel: bpf_object__load() does that. */
FALLIBLE struct error *bpf_bundle_open(struct bpf_bundle *bundle, const void *bytes, size_t size,
				       bool verbose);
void bpf_bundle_close(struct bpf_bundle *bundle);

static inline struct bpf_map *bpf_bundle_map(const struct bpf_bundle *bundle, const char *name)
{
	return BPF(bundle, bpf_object__find_map_by_name, bundle->object, name);
}

static inline struct bpf_program *bpf_bundle_program(const struct bpf_bundle *bundle,
						     const char *name)
{
	return BPF(bundle, bpf_object__find_program_by_name, bundle->object, name);
}

static inline int bpf_bundle_map_fd(const struct bpf_bundle *bundle, const char *name)
{
	return BPF(bundle, bpf_map__fd, bpf_bundle_map(bundle, name));
}

static inline int bpf_bundle_program_fd(const struct bpf_bundle *bundle, const char *name)
{
	return BPF(bundle, bpf_program__fd, bpf_bundle_program(bundle, name));
}
