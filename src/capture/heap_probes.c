#include "capture/heap_probes.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "kernel/bpf_bundle.h"
#include "kernel/mappings.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define AT_RETURN 1
#define FREEING "sear_free"

extern const unsigned char bpf_heap_calls_object[];
extern const size_t bpf_heap_calls_object_size;

/* Those that free come first, so that no block is a sample before its end can be seen. */
static const struct {
	const char *name, *program;
} functions[] = {
	{ "free", FREEING },
	{ "free_sized", FREEING },
	{ "free_aligned_sized", FREEING },
	{ "dallocx", FREEING },
	{ "sdallocx", FREEING },
	{ "malloc", "sear_malloc" },
	{ "valloc", "sear_malloc" },
	{ "pvalloc", "sear_malloc" },
	{ "calloc", "sear_calloc" },
	{ "realloc", "sear_realloc" },
	{ "memalign", "sear_memalign" },
	{ "aligned_alloc", "sear_memalign" },
	{ "posix_memalign", "sear_posix_memalign" },
};

struct heap_probes {
	const struct host *host;
	struct bpf_bundle bundle;
	u32 uprobe_type;
	int_vector fds;
	char *unseen_new;
};

static struct error *load(struct heap_probes *probes, const struct sampler *sampler)
{
	static const char *const bells[] = { "with_stack", "without_stack" };
	const int_vector *cpus = &sampler->samples.target->cpus;

	TRY(bpf_bundle_open(&probes->bundle, bpf_heap_calls_object, bpf_heap_calls_object_size,
			    sampler->options->verbosity > 1));
	if (BPF(&probes->bundle, bpf_object__load, probes->bundle.object))
		return error_advise(
			error_system("--alloc with -p needs BPF, and the kernel refuses "
				     "the program (-vv shows why)"),
			"Let sear start the command.");
	BPF(&probes->bundle, bpf_map_update_elem, bpf_bundle_map_fd(&probes->bundle, "interval"),
	    &(u32){ 0 }, &sampler->options->alloc_interval, BPF_ANY);
	for (size_t bell = 0; bell < ARRAY_SIZE(bells); bell++)
		for (size_t i = 0; i < cpus->count; i++) {
			int fd = counter_fd(&sampler->samples.counters.items[bell], i, 0);

			if (BPF(&probes->bundle, bpf_map_update_elem,
				bpf_bundle_map_fd(&probes->bundle, bells[bell]), &cpus->items[i],
				&fd, BPF_ANY))
				return error_system("cannot give BPF the ring of CPU %d",
						    cpus->items[i]);
		}
	return NULL;
}

/* It is opened on one thread, and its program runs for all that share the memory. */
static struct error *add_probe(struct heap_probes *probes, int pid, const char *path, u64 offset,
			       u64 config, const char *program)
{
	struct perf_event_attr attr = { .type = probes->uprobe_type,
					.size = sizeof(attr),
					.config = config,
					.uprobe_path = (uintptr_t)path,
					.probe_offset = offset };
	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		vector_add(&probes->fds, fd);
	if (fd < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_bundle_program_fd(&probes->bundle, program)))
		return error_advise(error_system("cannot probe the allocator of process %d", pid),
				    "Let sear start the command.");
	return NULL;
}

static struct error *probe_allocator(struct heap_probes *probes, int pid, const char *path,
				     const struct image *image, const struct symbol_table *symbols)
{
	SCOPED(pair_map_free) struct pair_map probed = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		const struct symbol *symbol = symbols_find_name(symbols, functions[i].name);
		u64 offset;

		if (!symbol || !image_offset_of(image, symbol->start, &offset) ||
		    pair_map_get(&probed, offset, 0).number)
			continue;
		pair_map_set(&probed, offset, 0, true);
		/* In this order, no call is seen to begin that is not seen to end. */
		if (!text_equal(functions[i].program, FREEING))
			TRY(add_probe(probes, pid, path, offset, AT_RETURN, "sear_returned"));
		TRY(add_probe(probes, pid, path, offset, 0, functions[i].program));
	}
	return NULL;
}

/* Through map_files, which also has a file that is deleted or in a container. */
static struct error *probe_mapping(struct heap_probes *probes, int pid,
				   const struct process_mapping *mapping)
{
	AUTO_FREE char *path = format_text("%s/%d/map_files/%llx-%llx", probes->host->procfs, pid,
					   mapping->start, mapping->end);
	int fd = file_open_regular(path);
	AUTO_IMAGE struct image *image = fd < 0 ? NULL : image_from_fd(fd, path, IMAGE_READ);
	SCOPED(symbols_free) struct symbol_table symbols = { 0 };

	if (!image || image->header.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	elf_symbols_add(image, ".dynsym", &symbols);
	if (!symbols.symbols.count)
		elf_symbols_add(image, ".symtab", &symbols);
	if (!symbols_find_name(&symbols, "malloc") || !symbols_find_name(&symbols, "free"))
		return NULL;
	/* A probe on the return from `new` would turn its exception into a crash. */
	if (symbols_find_name(&symbols, "_Znwm") && image_section(image, ".dynsym", NULL) &&
	    !probes->unseen_new)
		probes->unseen_new = text_printable(text_basename(mapping->path));
	return probe_allocator(probes, pid, path, image, &symbols);
}

/* In these releases a return probe makes a system call, for which a filter may kill the process. */
static bool return_probes_may_kill(const struct host *host, int pid)
{
	static const char *const releases[] = { "6.11.*",
						"6.12.[0-9]",
						"6.12.[0-9][!0-9]*",
						"6.12.1[0-3]",
						"6.12.1[0-3][!0-9]*",
						"6.13.[0-2]",
						"6.13.[0-2][!0-9]*",
						NULL };
	struct utsname system;

	return !uname(&system) && text_equal(system.machine, "x86_64") &&
	       text_matches_any(releases, system.release) &&
	       procfs_status_number(host, pid, "Seccomp") == SECCOMP_MODE_FILTER;
}

static struct error *probe_process(struct heap_probes *probes, int pid)
{
	SCOPED(process_mappings_free)
	struct process_mappings mappings = process_mappings_read(probes->host, pid, pid);
	SCOPED(pair_map_free) struct pair_map seen = { 0 };
	size_t before = probes->fds.count;

	if (return_probes_may_kill(probes->host, pid))
		return error_new(
			"process %d has a seccomp filter, which on this kernel may kill it "
			"at a probe. Let sear start the command, or use Linux 6.14.",
			pid);
	vector_foreach(mapping, &mappings.list) {
		u64 device = (u64)mapping->major << 32 | mapping->minor;

		if (!(mapping->protection & PROT_EXEC) || !mapping->inode ||
		    pair_map_get(&seen, device, mapping->inode).number)
			continue;
		pair_map_set(&seen, device, mapping->inode, true);
		TRY(probe_mapping(probes, pid, mapping));
	}
	if (probes->fds.count == before)
		return error_new("process %d has no malloc that sear can find. --alloc needs a "
				 "64-bit program that is linked dynamically, or is not stripped.",
				 pid);
	return NULL;
}

struct error *heap_probes_open(const struct sampler *sampler, struct heap_probes **result)
{
	struct heap_probes *probes = *result = NEW(struct heap_probes);
	const struct pmu *uprobe;

	probes->host = &sampler->options->sources->host;
	TRY(event_sources_uprobe(sampler->options->sources, "--alloc with -p", &uprobe));
	probes->uprobe_type = uprobe->type;
	elf_version(EV_CURRENT);
	TRY(load(probes, sampler));
	vector_foreach(thread, &sampler->samples.target->threads)
		if (thread->pid == thread->tid)
			TRY(probe_process(probes, thread->pid));
	return NULL;
}

const char *heap_probes_unseen_new(const struct heap_probes *probes)
{
	return probes->unseen_new;
}

void heap_probes_remove(struct heap_probes *probes)
{
	vector_foreach(fd, &probes->fds)
		close(*fd);
	vector_free(&probes->fds);
}

void heap_probes_free(struct heap_probes *probes)
{
	if (!probes)
		return;
	heap_probes_remove(probes);
	bpf_bundle_close(&probes->bundle);
	free(probes->unseen_new);
	free(probes);
}
