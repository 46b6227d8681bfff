#include "analysis/shared_lines.h"

#include "base/text.h"
#include "profile/symbolizer.h"
#include "replay/feed.h"
#include "types/access.h"

#include <sys/mman.h>

/* A line is shown if it has one in so many of the snoops. */
#define LEAST_SHARE 1000

struct shared_memory {
	u64 file, offset;
};

/* Most lines are never snooped. So a first pass finds those that are, and a second their users. */
struct line_reader {
	struct shared_lines *result;
	struct recording *recording;
	struct pair_map shared_memories; /* by binary and start */
	struct pair_map lines, users;
	struct arena arena;
	bool is_second_pass;
};

/* Processes may have one piece of shared memory at different addresses. */
static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct line_reader *reader = context;
	const struct mmap2_record *mmap = (const void *)record;

	if (record->type != PERF_RECORD_MMAP2 || record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ||
	    !(mmap->flags & MAP_SHARED) || !mmap->inode)
		return NULL;

	const struct mapping *mapping = space_find(
		machine_scene(reader->recording->machine, mmap->pid, mmap->tid, EPOCH_NOW).user,
		mmap->start);
	struct shared_memory *memory = ARENA_NEW(&reader->arena, struct shared_memory);

	*memory = (struct shared_memory){
		hash_pair((u64)mmap->major << 32 | mmap->minor, mmap->inode), mmap->offset
	};
	if (mapping)
		pair_map_set_pointer(&reader->shared_memories, KEY(mapping->binary), mapping->start,
				     memory);
	return NULL;
}

static struct shared_line *find_line(struct line_reader *reader, const struct sample *sample,
				     const struct mapping *data, bool adds)
{
	const struct shared_memory *memory =
		data ? pair_map_get(&reader->shared_memories, KEY(data->binary), data->start)
				.constant :
		       NULL;
	u64 owner = memory ? memory->file : sample->address >> 63 ? 0 : (u32)sample->pid;
	u64 number = (memory ? sample->address - data->start + memory->offset : sample->address) /
		     CACHE_LINE;
	struct shared_line *line = pair_map_get(&reader->lines, owner, number).pointer;

	if (!line && adds) {
		line = NEW(struct shared_line);
		line->address = sample->address / CACHE_LINE * CACHE_LINE;
		vector_add(&reader->result->lines, line);
		pair_map_set_pointer(&reader->lines, owner, number, line);
	}
	return line;
}

/* Each node has a bitmap of its blocks of memory. */
static u64 node_bit_of(const struct header *header, u64 physical)
{
	struct cursor nodes = header->features[FEATURE_MEM_TOPOLOGY];

	cursor_u64(&nodes);

	u64 block_size = cursor_u64(&nodes), block = block_size ? physical / block_size : 0;
	for (u64 count = cursor_u64(&nodes); count && !nodes.overrun; count--) {
		u64 node = cursor_u64(&nodes);

		cursor_u64(&nodes);

		u64 bits = cursor_u64(&nodes);
		struct cursor map = cursor_part(&nodes, (bits / 64 + !!(bits % 64)) * sizeof(u64));
		cursor_array(&map, block / 64, sizeof(u64));
		if (node < 64 && cursor_u64(&map) >> block % 64 & 1)
			return BIT(node);
	}
	return 0;
}

static void add_access(const struct line_reader *reader, struct line_accesses *accesses,
		       const struct sample *sample, u64 set)
{
	u64 physical =
		sample_has(sample, PERF_SAMPLE_PHYS_ADDR) ? sample->extra.physical_address : 0;

	access_counts_add(&accesses->counts, set);
	if (!physical || physical == accesses->physical)
		return;
	accesses->physical = physical;
	accesses->physical_changes++;
	accesses->nodes |= node_bit_of(reader->recording->header, physical);
}

static struct line_user *user_for(struct line_reader *reader, struct shared_line *line,
				  const struct sample *sample, const struct scene *scene)
{
	unsigned keys = reader->result->user_keys;
	const struct site *code = scene_site(scene, sample->cpumode, sample->ip);
	u64 parts[] = { sample->address % CACHE_LINE, keys & USERS_BY_PID ? (u32)sample->pid : 0,
			keys & USERS_BY_TID ? (u32)sample->tid : 0,
			keys & USERS_BY_CODE ? KEY(code) ?: sample->ip : 0,
			keys & USERS_BY_BINARY && code ? KEY(code->binary) : 0 };
	u64 key = hash_bytes(parts, sizeof(parts), 0);
	struct line_user *user = pair_map_get(&reader->users, KEY(line), key).pointer;

	if (!user) {
		user = NEW(struct line_user);
		*user = (struct line_user){ .offset = parts[0],
					    .ip = sample->ip,
					    .pid = sample->pid,
					    .tid = sample->tid,
					    .cpumode = sample->cpumode,
					    .comm = scene->comm,
					    .code = code,
					    .data = scene_site(scene,
							       cpumode_of_address(sample->address),
							       sample->address) };
		vector_add(&line->users, user);
		pair_map_set_pointer(&reader->users, KEY(line), key, user);
	}
	return user;
}

static void add_cpu(struct line_user *user, s32 cpu, bool snoops, bool stores)
{
	size_t at = vector_partition_point(&user->cpus, each, each->cpu < cpu);

	if (at == user->cpus.count || user->cpus.items[at].cpu != cpu) {
		vector_reserve(&user->cpus, user->cpus.count + 1);
		memmove(user->cpus.items + at + 1, user->cpus.items + at,
			(user->cpus.count++ - at) * sizeof(*user->cpus.items));
		user->cpus.items[at] = (struct cpu_accesses){ cpu };
	}
	user->cpus.items[at].snoops += snoops;
	user->cpus.items[at].stores += stores;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct line_reader *reader = context;
	struct shared_lines *result = reader->result;

	if (!sample_has(sample, PERF_SAMPLE_DATA_SRC))
		return NULL;

	const struct mapping *data = space_find(
		scene_space(scene, cpumode_of_address(sample->address)), sample->address);
	u64 set = access_classify(sample->extra.data_source, sample->address);
	struct shared_line *line = find_line(
		reader, sample, data, !reader->is_second_pass && set & (ANY_HITM | ANY_PEER));

	if (!reader->is_second_pass) {
		bool is_mapped = data && scene_site(scene, sample->cpumode, sample->ip);

		access_counts_add(&result->total,
				  set | (is_mapped || !sample->address ? 0 : COUNTED(UNMAPPED)));
		return NULL;
	}
	if (!line)
		return NULL;

	struct line_user *user = user_for(reader, line, sample, scene);
	bool by_peers = result->snoops == ANY_PEER;
	enum load_kind kind =
		set & (by_peers ? COUNTED(REMOTE_PEER) : COUNTED(REMOTE_HITM)) ? LOAD_REMOTE :
		set & (by_peers ? COUNTED(LOCAL_PEER) : COUNTED(LOCAL_HITM))   ? LOAD_LOCAL :
										 LOAD_OTHER;

	access_counts_add(&result->of_shared, set);
	add_access(reader, &line->accesses, sample, set);
	add_access(reader, &user->accesses, sample, set);
	if (set & COUNTED(LOADS) && sample_has(sample, PERF_SAMPLE_WEIGHT_TYPE))
		spread_add(&user->latencies[kind], sample->extra.weight);
	if (sample->cpu >= 0)
		add_cpu(user, sample->cpu, set & result->snoops, set & COUNTED(STORES));
	return NULL;
}

static u64 snoops_of(const struct line_accesses *accesses, u64 set)
{
	return access_counts_sum(&accesses->counts, set);
}

static int compare_lines(const void *left, const void *right, void *snoops)
{
	const struct shared_line *a = *(struct shared_line *const *)left,
				 *b = *(struct shared_line *const *)right;

	return COMPARE(snoops_of(&b->accesses, *(u64 *)snoops), snoops_of(&a->accesses, *(u64 *)snoops)) ?:
		       COMPARE(a->address, b->address);
}

static int compare_users(const void *left, const void *right, void *snoops)
{
	const struct line_user *a = *(struct line_user *const *)left,
			       *b = *(struct line_user *const *)right;

	return COMPARE(a->offset, b->offset) ?:
		       COMPARE(snoops_of(&b->accesses, *(u64 *)snoops), snoops_of(&a->accesses, *(u64 *)snoops)) ?:
		       COMPARE(a->ip, b->ip) ?:
					       COMPARE(a->tid, b->tid);
}

/* By the instruction, if it stands for all of the user's samples; or else by the variable. */
static void print_member(struct output *out, const struct line_user *user, bool by_code)
{
	struct access access = by_code ? access_at(user->code, false) : (struct access){ 0 };
	const struct symbol *variable =
		user->data && user->data->binary->kind != BINARY_MEMORY ? user->data->symbol : NULL;
	u32 members = 0;

	if (access.type)
		data_type_members(access.type, &members);
	if (members) {
		output_printf(out, "%s.", access.type->name);
		type_print_path(out, access.type, access.offset);
	}
	if (variable)
		output_printf(out, members ? " (%s+%#llx)" : "%s+%#llx", variable->name,
			      user->data->offset);
}

static void name_user(struct line_user *user, bool by_code)
{
	AUTO_OUTPUT struct output line = { 0 }, member = { 0 };

	user->code = site_confirm(user->code);
	if (user->code)
		site_print_line(&line, user->code, user->code->sources, false, false);
	print_member(&member, user, by_code);
	user->line = copy_text(output_string(&line));
	user->member = copy_text(output_string(&member));
}

static void free_line(struct shared_line *line)
{
	vector_foreach(user, &line->users) {
		vector_free(&(*user)->cpus);
		free((*user)->line);
		free((*user)->member);
		free(*user);
	}
	vector_free(&line->users);
	free(line);
}

static void choose_lines(struct shared_lines *lines)
{
	u64 all = access_counts_sum(&lines->total, lines->snoops);
	size_t kept = 0;

	lines->shared_count = lines->lines.count;
	vector_foreach(line, &lines->lines) {
		u64 own = snoops_of(&(*line)->accesses, lines->snoops);

		if (!own || (!lines->shows_all && own * LEAST_SHARE < all)) {
			free_line(*line);
			continue;
		}
		lines->lines.items[kept++] = *line;
		qsort_r((void *)(*line)->users.items, (*line)->users.count,
			sizeof(struct line_user *), compare_users, &lines->snoops);
		vector_foreach(user, &(*line)->users)
			name_user(*user, lines->user_keys & USERS_BY_CODE);
	}
	lines->lines.count = kept;
	if (kept)
		qsort_r((void *)lines->lines.items, kept, sizeof(struct shared_line *),
			compare_lines, &lines->snoops);
}

struct error *shared_lines_read(struct shared_lines *lines, struct recording *recording)
{
	struct line_reader reader = { lines, recording };
	struct sink sink = { take_sample, take_record, &reader };

	if (!(header_sample_type(recording->header) & PERF_SAMPLE_DATA_SRC))
		return error_new(
			"%s has no samples of memory accesses. Record with `sear c2c record`.",
			recording->header->path);
	recording->catalog->settings.variables = true;
	topology_from_header(recording->header, 0, &lines->cpus);

	struct error *error = recording_feed(recording, true, sink);
	reader.is_second_pass = true;
	pair_map_free(&reader.shared_memories);
	if (!error && lines->lines.count)
		error = recording_feed(recording, true, sink);
	if (!error) {
		catalog_resolve(recording->catalog, WANT_LINES);
		choose_lines(lines);
	}
	pair_map_free(&reader.shared_memories);
	pair_map_free(&reader.lines);
	pair_map_free(&reader.users);
	arena_free(&reader.arena);
	return error;
}

void shared_lines_free(struct shared_lines *lines)
{
	vector_free_all(&lines->lines, free_line);
	vector_free(&lines->cpus);
}
