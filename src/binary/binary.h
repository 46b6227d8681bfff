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
#include "base/output.h"
#include "base/workers.h"
#include "binary/image.h"
#include "binary/jit_dump.h"
#include "binary/language_functions.h"
#include "binary/symbols.h"
#include "kernel/host.h"
#include "perfdata/record.h"

#include <errno.h>

struct binary;

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO,
	BINARY_JIT, /* anonymous code, named by a perf-PID.map */
	BINARY_JIT_DUMP, /* code that a jitdump file has announced */
	BINARY_MEMORY,
	BINARY_SOURCE, /* a source file: see language_functions.h */
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_KERNEL_FUNCTION, /* BPF programs and trampolines */
};

/* Why a binary gives no names. */
enum binary_trouble {
	TROUBLE_NONE,
	TROUBLE_MISSING,
	TROUBLE_UNREADABLE, /* see `unread_path` */
	TROUBLE_CHANGED, /* the file has another build id */
	TROUBLE_DAMAGED,
	TROUBLE_STRIPPED,
};

/* What binary_resolve() finds out beyond the symbol. */
enum { WANT_INLINES = 1, WANT_LINES = 2 };

/* See open_held. */
#define NOT_HELD ENOKEY

/* How files are found and names are shown. */
struct binary_settings {
	struct host host;
	const char *symfs, *kallsyms, *vmlinux; /* each may be NULL */
	const char *kcore; /* a copy that goes with `kallsyms`, or NULL */
	const char *cache;
	const char *kernel_release; /* of the recording, or NULL */
	bool demangle, demangle_kernel;
	bool shows_interpreter; /* see perfdata/hidden_frames.h */
	bool ignores_vmlinux, ignores_modules;
	bool variables; /* access_at() will be called; set it before any DWARF is read */
	struct debuginfod *debuginfod; /* or NULL */
	/* Set while recording. They give a new descriptor, or -1: for the binary's own file, and
	 * for a path in its process's root. With errno NOT_HELD, the usual places are to be tried.
	 */
	int (*open_held)(void *holder, const struct binary *binary);
	int (*open_beside)(void *holder, const struct binary *binary, const char *path);
	void *holder;
};

struct source_frame {
	const char *function; /* NULL for the one that the symbol names */
	const char *file; /* or NULL */
	const char *directory; /* of the compilation, from which a relative file starts; or NULL */
	u32 line;
};

/* One address in one binary. All but the address is valid after binary_resolve(). */
struct site {
	struct binary *binary;
	u64 address;
	const struct symbol *symbol; /* or NULL */
	u64 offset; /* from the function's start */
	/* Innermost first: the inlined functions, and then the real one. NULL without lines. */
	const struct source_frame *sources;
	u32 inline_count;
	const struct symbol *nameless; /* without a symbol: the function, if its range is known */
};

/* What a site counts for in a profile, and what its offset is from; or NULL. */
static inline const struct symbol *site_function(const struct site *site)
{
	return site->symbol ?: site->nameless;
}

struct binary {
	enum binary_kind kind;
	const char *path;
	const char *label, *name; /* printable: in full as `script` shows it, and short */
	struct build_id id;
	struct file_identity file; /* if it has no build id */
	bool has_namesake; /* another such file has had its path */
	u64 pid_reused_at; /* of a JIT map: when a later process with its pid started, or 0 */
	u64 serial; /* from 1, in its catalog; never used again */
	const struct binary_settings *settings;
	const struct language_functions *functions; /* the catalog's */
	/* The kernel and its parts: where they were, and the symbol that the kernel had at
	 * `anchor`. */
	u64 start, size, anchor;
	const char *anchor_name;

	/* All from here on is found out on demand, and a sweep that closes the binary clears it. */
	enum binary_trouble trouble;
	/* The first of its files that could not be opened though it may be there, and the errno. */
	char *unread_path;
	int unread_number;
	bool found_by_stamp; /* its file is the cache's copy, under file_cache_id() */
	u32 pins; /* while there are any, catalog_sweep() leaves it alone */

	/* What later layers have found out. Each sets the function that frees its part. */
	struct unwind_tables *unwind;
	void (*free_unwind)(struct unwind_tables *tables);
	pthread_mutex_t mutex; /* see unwind_rules.h */
	struct accesses *accesses;
	void (*free_accesses)(struct accesses *accesses);

	/* The rest belongs to this layer. */
	struct binary_files *files;
	struct sources *sources;
	struct go_sources *go_sources;
	struct function_ranges *ranges;
	struct jit_dump dump;
	bool symbols_read;
	bool switching_is_known, switches_contexts;
	unsigned wanted; /* all that binary_resolve() has been asked for */
	struct symbol_table symbols;
	char *symbol_text, *symbol_path; /* where symbols come from a list, not from ELF */
	size_t symbol_size;
	const struct image *layout; /* turns offsets into addresses, if set */
	u64 bias; /* else this is added */
	struct arena arena;
	struct pair_map sites, nameless; /* the second has made-up symbols, by their ranges */
	VECTOR(struct site *) unresolved;
};

void binary_free(struct binary *binary);

static inline bool binary_in_kernel(const struct binary *binary)
{
	return binary->kind >= BINARY_KERNEL;
}

/* Whether its addresses are not offsets. */
static inline bool binary_kind_is_absolute(enum binary_kind kind)
{
	return kind == BINARY_KERNEL || kind == BINARY_JIT || kind == BINARY_MEMORY ||
	       kind == BINARY_SOURCE;
}

static inline bool binary_kind_is_generated(enum binary_kind kind)
{
	return kind == BINARY_JIT || kind == BINARY_JIT_DUMP;
}

static inline bool binary_is_generated(const struct binary *binary)
{
	return binary_kind_is_generated(binary->kind);
}

/* Whether its own file, or its list of names, cannot be used at all. */
static inline bool binary_is_lost(const struct binary *binary)
{
	return binary->trouble && binary->trouble != TROUBLE_STRIPPED;
}

/* Whether a site has been asked of it. */
static inline bool binary_is_hit(const struct binary *binary)
{
	return binary->sites.count;
}

/* The symbol at an address, or NULL. */
const struct symbol *binary_symbol_at(struct binary *binary, u64 address);
/* The function at an address as the binary's symbols give it, be it a nameless one; or NULL. */
const struct symbol *binary_function_at(struct binary *binary, u64 address);
/* What a jitdump file says was placed where. */
const jit_load_vector *binary_jit_loads(struct binary *binary);
/* Reads what has been added to that file. The loads move; symbols and sites stay. */
void binary_follow_dump(struct binary *binary);

/* The address as the binary's symbols and DWARF give it. */
bool binary_own_address(struct binary *binary, u64 address, u64 *own);
/* The one site for an address. It lasts as long as the binary. */
const struct site *binary_site(struct binary *binary, u64 address);
/* For a return address: the site inside the call. */
static inline const struct site *site_before(const struct site *site)
{
	return binary_site(site->binary, site->address - 1);
}
/* Fills in the sites that have been asked for since the last call, or all if more is wanted. */
void binary_resolve(struct binary *binary, unsigned wanted);
/* NULL in a recorder, whose terminal belongs to its workload. */
const struct notices *binary_progress_notices(const struct binary *binary);
/* image_begin_dwarf() for one of its files, as its settings want it. */
Dwarf *binary_begin_dwarf(const struct binary *binary, const struct image *image);
/* Reads a JIT map again if it has grown, and has its sites resolved anew. Its old symbols are gone.
 */
void binary_refresh(struct binary *binary);
/* The source frames of an address as the binary's symbols give it. No site is kept. */
struct site binary_locate(struct binary *binary, u64 address, unsigned wanted);

/* "file.c:12". Without a line, what perf shows: by symbol in a report, or else by binary. Both
 * pointers may be NULL. */
void site_print_line(struct output *out, const struct site *site, const struct source_frame *source,
		     bool full_path, bool by_symbol);
