#include "kernel/mappings.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/process_root.h"
#include "perfdata/record.h"

#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 16
/* How far in the list the other mappings of a file are looked for. */
#define NEIGHBOURS 16

/* A loaded ELF file. Its segments are widened to whole pages. */
struct layout {
	const struct process_mapping *mapping; /* one of its own */
	GElf_Phdr segments[MAX_SEGMENTS];
	size_t count;
	u64 bias;
};

struct process {
	const struct host *host;
	int pid, tid;
	const struct process_mapping *first, *end;
};

/* "start-end rwxp offset major:minor inode path" */
static bool parse_line(char *line, struct process_mapping *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + !!*line, &line, 16);
	if (strlen(line) < strlen(" rwxp 0 0:0 0"))
		return false;
	mapping->protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
			      (line[3] == 'x' ? PROT_EXEC : 0);
	mapping->flags = line[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->offset = strtoull(line + 5, &line, 16);
	mapping->major = (u32)strtoul(line, &line, 16);
	mapping->minor = (u32)strtoul(line + !!*line, &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	mapping->path = *line ? line : "//anon";
	return true;
}

static bool is_anonymous(const struct process_mapping *mapping)
{
	return mmap_is_anonymous(&(struct mmap_fields){ .path = mapping->path });
}

static bool is_anonymous_code(const struct process_mapping *mapping)
{
	return mapping->protection & PROT_EXEC && is_anonymous(mapping);
}

static int open_mapped(const struct process *process, const struct process_mapping *mapping)
{
	const struct host *host = process->host;
	AUTO_CLOSE int root = root_of_thread(host, process->tid);

	for (int way = 0; way < 3; way++) {
		int fd = way == 0 ? root_open_file(host, root, mapping->path, LINKS_REFUSED) :
			 way == 1 ? procfs_open_linked(host, "%d/map_files/%llx-%llx", process->pid,
						       mapping->start, mapping->end) :
				    procfs_open_linked(host, "%d/exe", process->tid);
		struct stat status;

		if (fd >= 0 && !fstat(fd, &status) && status.st_ino == mapping->inode)
			return fd;
		close_scoped(&fd);
	}
	return -1;
}

static void read_segments(const struct process *process, struct layout *layout)
{
	AUTO_CLOSE int fd = open_mapped(process, layout->mapping);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	u64 page = (u64)sysconf(_SC_PAGESIZE);
	GElf_Phdr segment;

	for (int i = 0; layout->count < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
		u64 slack = segment.p_offset % page;

		segment.p_offset -= slack;
		segment.p_vaddr -= slack;
		segment.p_filesz = ROUND_UP(segment.p_filesz + slack, page);
		if (segment.p_type == PT_LOAD)
			layout->segments[layout->count++] = segment;
	}
	elf_end(elf);
}

static bool could_hold(const GElf_Phdr *segment, const struct process_mapping *mapping)
{
	return mapping->offset - segment->p_offset < segment->p_filesz &&
	       (!(mapping->protection & PROT_EXEC) || segment->p_flags & PF_X) &&
	       (!(mapping->protection & PROT_WRITE) || segment->p_flags & PF_W);
}

static u64 bias_of(const GElf_Phdr *segment, const struct process_mapping *mapping)
{
	return mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
}

static bool fits(const struct layout *layout, u64 bias, const struct process_mapping *mapping)
{
	const struct process_mapping *own = layout->mapping;

	if (mapping->inode != own->inode || mapping->major != own->major ||
	    mapping->minor != own->minor || mapping->flags != MAP_PRIVATE)
		return false;
	for (const GElf_Phdr *each = layout->segments; each < layout->segments + layout->count;
	     each++)
		if (could_hold(each, mapping) && bias_of(each, mapping) == bias)
			return true;
	return false;
}

/* How many mappings agree. A file that is only being read has none that is writable or code. */
static size_t support_for(const struct process *process, const struct layout *layout, u64 bias)
{
	const struct process_mapping *own = layout->mapping;
	size_t count = 0;
	u32 protection = 0;

	for (const struct process_mapping *each = own - MIN(own - process->first, NEIGHBOURS);
	     each < process->end && each - own <= NEIGHBOURS; each++) {
		if (fits(layout, bias, each)) {
			count++;
			protection |= each->protection;
		}
	}
	return protection & (PROT_WRITE | PROT_EXEC) ? count : 0;
}

/* Segments may share a page of the file, so one mapping alone leaves the bias in doubt. */
static void find_layout(const struct process *process, const struct process_mapping *mapping,
			struct layout *layout)
{
	size_t best = 0;

	if (layout->mapping == mapping)
		return;
	*layout = (struct layout){ mapping };
	if (mapping && *mapping->path == '/')
		read_segments(process, layout);
	for (size_t i = 0; i < layout->count; i++) {
		u64 bias = bias_of(&layout->segments[i], mapping);
		size_t support = could_hold(&layout->segments[i], mapping) ?
					 support_for(process, layout, bias) :
					 0;

		if (support > best) {
			best = support;
			layout->bias = bias;
		}
	}
	if (!best)
		layout->count = 0;
}

/* Adds the part of `rest` that replaces the file's code, and what comes before that. */
static void take_replaced(const struct layout *layout, struct process_mapping *rest,
			  struct process_mappings *mappings)
{
	for (const GElf_Phdr *each = layout->segments; each < layout->segments + layout->count;
	     each++) {
		struct process_mapping before = *rest, code = *layout->mapping;
		u64 start = layout->bias + each->p_vaddr;

		code.start = before.end = MAX(start, rest->start);
		code.end = MIN(start + each->p_filesz, rest->end);
		code.offset = each->p_offset + (code.start - start);
		code.protection = rest->protection;
		if (!(each->p_flags & PF_X) || code.start >= code.end)
			continue;
		if (before.start < before.end)
			vector_add(&mappings->list, before);
		vector_add(&mappings->list, code);
		rest->start = code.end;
	}
}

static void list_with_replaced_code(const struct process *process,
				    struct process_mappings *mappings)
{
	const struct process_mapping *below = NULL, *above = process->first;
	struct layout lower = { 0 }, upper = { 0 };

	for (const struct process_mapping *each = process->first; each < process->end; each++) {
		struct process_mapping rest = *each;

		if (is_anonymous_code(each)) {
			while (above < process->end && (above < each || is_anonymous(above)))
				above++;
			find_layout(process, below, &lower);
			find_layout(process, above < process->end ? above : NULL, &upper);
			take_replaced(&lower, &rest, mappings);
			take_replaced(&upper, &rest, mappings);
		} else if (!is_anonymous(each)) {
			below = each;
		}
		if (rest.start < rest.end)
			vector_add(&mappings->list, rest);
	}
}

struct process_mappings process_mappings_read(const struct host *host, int pid, int tid)
{
	struct process_mappings mappings = { .text = file_read_value("%s/%d/task/%d/maps",
								     host->procfs, pid, tid) };
	AUTO_VECTOR(struct process_mapping) listed = { 0 };
	struct process_mapping mapping;

	for (char *rest = mappings.text, *line; (line = text_next_line(&rest));)
		if (parse_line(line, &mapping))
			vector_add(&listed, mapping);
	if (listed.count)
		list_with_replaced_code(&(struct process){ host, pid, tid, listed.items,
							   listed.items + listed.count },
					&mappings);
	return mappings;
}

void process_mappings_free(struct process_mappings *mappings)
{
	vector_free(&mappings->list);
	free(mappings->text);
	mappings->text = NULL;
}
