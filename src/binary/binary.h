/*
 * Something that is mapped and may hold code: a file, the kernel, a module, a process's JIT code.
 *
 * A binary starts as a name and a build id. Its files are found, and their symbols read, when an
 * address first needs them. Addresses are offsets into the mapped file, except in the kernel, JIT
 * code and plain memory, where they are absolute. Different binaries may be used by different
 * threads.
 */
#pragma once

#include "base/hash.h"
#include "base/workers.h"
#include "binary/image.h"
#include "binary/symbols.h"
#include "kernel/host.h"

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO,
	BINARY_JIT,
	BINARY_MEMORY,
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_KERNEL_FUNCTION, /* BPF programs and trampolines */
};

/* Why a binary gives no names. */
enum binary_trouble {
	TROUBLE_NONE,
	TROUBLE_MISSING,
	TROUBLE_CHANGED, /* the file has another build id */
	TROUBLE_DAMAGED,
	TROUBLE_STRIPPED,
};

/* How files are found and names are shown. */
struct binary_settings {
	struct host host;
	const char *symfs, *kallsyms, *vmlinux; /* each may be NULL */
	const char *cache;
	const char *kernel_release; /* of the recording, or NULL */
	bool demangle, demangle_kernel;
};

/* One address in one binary. All but the address is valid after binary_resolve(). */
struct site {
	struct binary *binary;
	u64 address;
	const struct symbol *symbol; /* or NULL */
	u64 offset; /* from the symbol's start */
};

struct binary {
	enum binary_kind kind;
	const char *path;
	const char *label, *name; /* printable: in full as `script` shows it, and short */
	struct build_id id;
	const struct binary_settings *settings;
	/* The kernel and its parts: where they were, and the symbol that the kernel had at
	 * `anchor`. */
	u64 start, size, anchor;
	const char *anchor_name;
	enum binary_trouble trouble;

	/* The rest belongs to this layer. */
	struct binary_files *files;
	bool symbols_read;
	struct symbol_table symbols;
	char *symbol_text;
	const struct image *layout; /* turns offsets into addresses, if set */
	u64 bias; /* else this is added */
	struct arena arena;
	struct pair_map sites;
	VECTOR(struct site *) unresolved;
};

void binary_free(struct binary *binary);

static inline bool binary_in_kernel(const struct binary *binary)
{
	return binary->kind >= BINARY_KERNEL;
}

/* The one site for an address. It lasts as long as the binary. */
const struct site *binary_site(struct binary *binary, u64 address);
/* Fills in the sites that have been asked for since the last call. */
void binary_resolve(struct binary *binary);
