#include "capture/heap_library.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/workload.h"

#include <fcntl.h>
#include <gelf.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Twice the most that a sample takes, so that half of the ring is left for the unforeseen. */
#define ROOM_FOR_SAMPLE (128 * KIB)
#define ROOM_FOR_SMALL_SAMPLE (16 * KIB)
#define SMALL_WINDOW 8
#define DIRECTORY_ADVICE "Set TMPDIR to another directory."

extern const unsigned char heap_library_object[];
extern const size_t heap_library_object_size;

static bool needs_sanitizer(Elf *elf)
{
	static const char *const runtimes[] = { "libasan.*",   "libtsan.*",	    "liblsan.*",
						"libhwasan.*", "libclang_rt.*san*", NULL };
	GElf_Shdr header;
	GElf_Dyn entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		for (int i = 0; gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC &&
				gelf_getdyn(elf_getdata(section, NULL), i, &entry);
		     i++)
			if (entry.d_tag == DT_NEEDED &&
			    text_matches_any(runtimes,
					     elf_strptr(elf, header.sh_link, entry.d_un.d_val) ?:
												 ""))
				return true;
	return false;
}

static struct error *check_program(const char *name)
{
	AUTO_FREE char *path = workload_find(name);
	AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
	bool has_loader = false;
	GElf_Phdr segment;

	elf_version(EV_CURRENT);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	int class = gelf_getclass(elf);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		has_loader |= segment.p_type == PT_INTERP;

	bool is_sanitized = needs_sanitizer(elf);
	elf_end(elf);
	if (is_sanitized)
		return error_new("%s is built with a sanitizer, which must have malloc to itself. "
				 "Build it without -fsanitize.",
				 name);
	if (class == ELFCLASS32)
		return error_new("%s is a 32-bit program, and --alloc is for 64-bit ones. Build it "
				 "without -m32.",
				 name);
	if (class && !has_loader)
		return error_new(
			"%s is linked statically, so --alloc cannot get between it and "
			"malloc. Link it dynamically; or, in Go, use its own heap profile, "
			"which `sear summary` reads.",
			name);
	return NULL;
}

/* Others may read it, since a server may change its user before it starts another program. */
static struct error *make_directory(struct heap_library *library)
{
	const char *given = getenv("TMPDIR") ?: "/tmp";
	AUTO_FREE char *parent = realpath(given, NULL);
	AUTO_FREE char *directory = format_text("%s/sear-XXXXXX", parent ?: given);
	struct statvfs status;

	if (strpbrk(directory, " :$") ||
	    strlen(directory) > sizeof(((struct heap_settings *)0)->flow_path) / 2)
		return error_new("--alloc puts a library into %s, which the loader cannot find by "
				 "that name. " DIRECTORY_ADVICE,
				 given);
	if (!statvfs(given, &status) && status.f_flag & ST_NOEXEC)
		return error_new("--alloc puts a library into %s, which is mounted "
				 "noexec. " DIRECTORY_ADVICE,
				 given);
	if (!mkdtemp(directory))
		return error_advise(error_system("cannot make a directory in %s", given),
				    DIRECTORY_ADVICE);
	chmod(directory, 0755);
	library->directory = copy_text(directory);
	library->path = format_text("%s/sear-alloc.so", directory);
	library->flow_path = format_text("%s/flow", directory);
	return NULL;
}

static bool write_flow(struct heap_library *library)
{
	AUTO_CLOSE int fd = open(library->flow_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_FREE struct heap_flow *empty = NEW(struct heap_flow);

	if (fd < 0 || !file_write_all(fd, empty, sizeof(*empty)))
		return false;

	void *flow = mmap(NULL, sizeof(*empty), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	library->flow = flow == MAP_FAILED ? NULL : flow;
	return library->flow;
}

static bool write_library(const struct heap_library *library, u64 interval)
{
	AUTO_CLOSE int fd = open(library->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_FREE u8 *bytes = copy_bytes(heap_library_object, heap_library_object_size);
	struct heap_settings settings = { HEAP_SETTINGS_MARK, interval };

	memcpy(settings.flow_path, library->flow_path, strlen(library->flow_path) + 1);
	memcpy(memmem(bytes, heap_library_object_size, settings.mark, sizeof(settings.mark)),
	       &settings, sizeof(settings));
	return fd >= 0 && file_write_all(fd, bytes, heap_library_object_size) && !fchmod(fd, 0644);
}

struct error *heap_library_new(const struct capture_options *options, struct heap_library **result)
{
	struct heap_library *library = *result = NEW(struct heap_library);
	const char *others = getenv("LD_PRELOAD") ?: "";

	TRY(check_program(options->command[0]));
	TRY(make_directory(library));
	if (!write_flow(library) || !write_library(library, options->alloc_interval))
		return error_advise(error_system("cannot write to %s", library->directory),
				    DIRECTORY_ADVICE);
	library->variable =
		format_text("LD_PRELOAD=%s%s%s", library->path, *others ? ":" : "", others);
	return NULL;
}

void heap_library_free(struct heap_library *library)
{
	if (!library)
		return;
	if (library->flow) {
		heap_library_release(library);
		munmap(library->flow, sizeof(*library->flow));
	}
	if (library->directory) {
		unlink(library->path);
		unlink(library->flow_path);
		rmdir(library->directory);
	}
	free(library->directory);
	free(library->path);
	free(library->flow_path);
	free(library->variable);
	free(library);
}

u32 heap_library_window(size_t ring_size)
{
	/* In a small ring, the copies of the stack are smaller too. */
	return (u32)MAX(ring_size / ROOM_FOR_SAMPLE,
			MIN(MAX(ring_size / ROOM_FOR_SMALL_SAMPLE, 1), SMALL_WINDOW));
}

static void end_round(struct heap_flow *flow, u32 window)
{
	flow->window = window;
	flow->rounds++;
	if (atomic_exchange(&flow->has_waiters, 0))
		syscall(SYS_futex, &flow->rounds, FUTEX_WAKE, INT32_MAX);
}

void heap_library_before_drain(struct heap_library *library)
{
	for (size_t cpu = 0; cpu < FLOW_LANES; cpu++)
		library->sent[cpu] = library->flow->lanes[cpu].sent;
}

void heap_library_after_drain(struct heap_library *library, size_t ring_size)
{
	for (size_t cpu = 0; cpu < FLOW_LANES; cpu++)
		if (library->flow->lanes[cpu].taken != library->sent[cpu])
			library->flow->lanes[cpu].taken = library->sent[cpu];
	end_round(library->flow, heap_library_window(ring_size) * FLOW_STACK_COST);
}

void heap_library_release(struct heap_library *library)
{
	end_round(library->flow, 0);
}
