#include "profile/code_kinds.h"

#include "base/text.h"
#include "profile/short_names.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

bool dso_is_libc(const struct dso *dso)
{
	return text_matches_any(LIST("libc.so*", "libc-2.*", "libc.musl*", "libm.so*", "libm-2.*",
				     "libpthread[.-]*", "ld-linux*", "ld-2.*", "ld-musl*"),
				dso->name);
}

bool dso_is_program(const struct dso *dso)
{
	return dso->kind == BINARY_FILE &&
	       !text_matches_any(LIST("*.so", "*.so[. ]*", "*.node"), dso->name);
}

static bool is_of_runtime(const struct dso *dso)
{
	return dso->kind == BINARY_VDSO || dso_is_libc(dso) || runtime_of_file(dso->name) ||
	       strstr(dso->path, "/lib-dynload/") ||
	       text_matches_any(LIST("libstdc++.so*", "libc++*", "libgcc_s.so*", "libstd-*.so",
				     "java", "libjli.so", "libjava.so"),
				dso->name);
}

static bool is_third_party_file(const char *path)
{
	return text_matches_any(LIST("*/site-packages/*", "*/dist-packages/*", "*/node_modules/*",
				     "*/.cargo/registry/*", "*/.cargo/git/*", "*/pkg/mod/*",
				     "*@v[0-9]*.go", "*/vendor/*.go"),
				path);
}

static bool is_standard_file(const char *path)
{
	return text_matches_any(
		LIST("*/usr/include/*", "/usr/local/include/*", "*/include/c++/*",
		     "*/lib/gcc/*/include*", "*/lib/clang/*/include/*", "/nix/store/*/include/*",
		     "*/libstdc++-v3/*", "/rustc/*", "/rust/deps/*", "/cargo/registry/*",
		     "*/rustlib/src/*", "*/rustc-[0-9]*/library/*", "*/lib/python[0-9]*/*",
		     "*/lib64/python[0-9]*/*", "<frozen *", "node:*", "*/sysdeps/*"),
		path);
}

static bool is_standard_go(const char *name)
{
	static const char packages[] =
		" archive bufio bytes cmp compress container context crypto database debug embed "
		"encoding errors expvar flag fmt go hash html image index internal io iter log "
		"maps "
		"math mime net os path plugin reflect regexp runtime slices sort strconv strings "
		"sync syscall testing text time type:eq unicode unique vendor weak ";
	AUTO_FREE char *package = format_text(" %.*s ", (int)strcspn(name, "./"), name);
	const char *slash = strchr(name, '/'), *bracket = strpbrk(name, "[(");

	/* In go.uber.org/zap, the first dot is part of a host's name. */
	if (slash && (!bracket || slash < bracket) && strcspn(name, ".") < (size_t)(slash - name))
		return false;
	return strchr(name, '.') && strstr(packages, package);
}

static bool is_standard_name(const char *name)
{
	return text_matches_any(LIST("std::*", "__gnu_cxx::*", "<std::*", "<core::*", "<alloc::*",
				     "hashbrown::*", "<hashbrown::*", "operator new*",
				     "operator delete*", "java.*", "javax.*", "jdk.*", "sun.*",
				     "com.sun.*"),
				name);
}

/* Without a source file, these are taken for a part of a static C library, or of Rust's. */
static bool is_reserved_name(const char *name)
{
	return text_matches_any(LIST("__*", "_IO_*", "_int_*", "_dl_*", "_start", "malloc", "free",
				     "cfree", "calloc", "realloc", "malloc_consolidate",
				     "unlink_chunk*", "sysmalloc", "msort_with_tmp*", "core::*",
				     "alloc::*"),
				name);
}

static enum code_kind kind_by_source(const struct frame *frame, const char *file)
{
	const char *name = frame->full_name ?: frame->name ?: "";
	const struct dso *dso = frame->location->dso;
	bool may_be_go =
		file ? text_ends(file, ".go") || text_ends(file, ".s") :
		       dso->kind == BINARY_FILE && function_stem_length(name) == strlen(name);

	if (file && is_third_party_file(file))
		return CODE_LIBRARY;
	if ((file && is_standard_file(file)) || is_standard_name(name) ||
	    (may_be_go && is_standard_go(name)) || (!file && is_reserved_name(name)))
		return CODE_STANDARD;
	return CODE_OWN;
}

/* A runtime's map has the source file in each name, or tells its own code by a word. */
static enum code_kind kind_of_generated(const struct frame *frame, const char *file)
{
	if (!frame->name)
		return frame->location->dso->runtime ? CODE_STANDARD : CODE_UNPLACED;
	if (is_third_party_file(frame->name))
		return CODE_LIBRARY;
	if (text_matches_any(LIST("* node:*", "*/lib/python[0-9]*/*", "*<frozen *", "Builtin:*",
				  "Stub:*", "BytecodeHandler:*", "Interpreter", "* java.*(*",
				  "* jdk.*(*", "StubRoutines*", "[iv]table stub"),
			     frame->name))
		return CODE_STANDARD;
	return kind_by_source(frame, file);
}

/* On the heap, or NULL. */
static char *whole_path(const struct source_frame *source)
{
	if (!source || !source->file)
		return NULL;
	return *source->file == '/' || !source->directory ?
		       copy_text(source->file) :
		       format_text("%s/%s", source->directory, source->file);
}

enum code_kind frame_code_kind(const struct frame *frame)
{
	const struct dso *dso = frame->location ? frame->location->dso : NULL;
	/* A sampled address has the line of the innermost function that is inlined there. */
	AUTO_FREE char *file = frame->sampled ? NULL : whole_path(frame->source);

	if (frame->cpumode == PERF_RECORD_MISC_KERNEL || (dso && dso->kind >= BINARY_KERNEL))
		return CODE_KERNEL;
	if (!dso || dso->kind == BINARY_MEMORY)
		return CODE_UNPLACED;
	if (dso->kind == BINARY_SOURCE)
		return *dso->path == '[' ? CODE_STANDARD : kind_by_source(frame, dso->path);
	if (binary_kind_is_generated(dso->kind))
		return kind_of_generated(frame, file);
	if (dso->kind == BINARY_FILE && !dso_is_program(dso) && is_third_party_file(dso->path))
		return CODE_LIBRARY;
	if (is_of_runtime(dso) || text_ends(frame->name ?: "", "@plt"))
		return CODE_STANDARD;

	enum code_kind kind = kind_by_source(frame, file);
	return kind == CODE_OWN && !dso_is_program(dso) && origin_of_path(dso->path) != ORIGIN_OWN ?
		       CODE_LIBRARY :
		       kind;
}

u8 *profile_code_kinds(const struct profile *profile)
{
	SCOPED(pair_map_free) struct pair_map known = { 0 };
	u8 *kinds = NEW_ARRAY(u8, profile->frames.count);

	vector_foreach(frame, &profile->frames) {
		u64 file = KEY(frame->source && !frame->sampled ? frame->source->file : NULL),
		    kind = pair_map_get(&known, frame->function, file).number;

		if (!kind)
			pair_map_set(&known, frame->function, file,
				     kind = frame_code_kind(frame) + 1ULL);
		kinds[frame - profile->frames.items] = (u8)(kind - 1);
	}
	return kinds;
}
