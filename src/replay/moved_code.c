#include "replay/moved_code.h"

#include "base/text.h"
#include "binary/files.h"

#define SMALLEST_PAGE 4096

struct loaded {
	const struct binary *binary;
	const char *name; /* by which others ask for it */
	VECTOR(const char *) needs;
	bool stays, visited;
};

typedef VECTOR(struct loaded) loaded_vector;

bool code_in_range(const struct mapping *file, u64 start, u64 end, struct mapping *part)
{
	if (file->binary->kind != BINARY_FILE || !file->executable)
		return false;
	LOCK(&file->binary->mutex);
	const struct image *image = binary_executable(file->binary);
	if (!image)
		return false;

	vector_foreach(segment, &image->segments) {
		u64 first = segment->offset - segment->offset % SMALLEST_PAGE,
		    last = ROUND_UP(segment->offset + segment->file_size, SMALLEST_PAGE),
		    base = file->start - file->offset;

		if (!segment->executable || file->offset >= last ||
		    mapping_offset(file, file->end) <= first)
			continue;
		*part = *file;
		part->start = MAX(start, base + first);
		part->end = MIN(end, base + last);
		part->offset = part->start - base;
		return part->start < part->end;
	}
	return false;
}

static void read_needs(const struct image *image, struct loaded *loaded)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".dynamic", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Dyn entry;

	loaded->stays = image->header.e_type == ET_EXEC;
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		const char *name =
			entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME ?
				elf_strptr(image->elf, header.sh_link, entry.d_un.d_val) :
				NULL;

		if (name && entry.d_tag == DT_SONAME)
			loaded->name = name;
		else if (name)
			vector_add(&loaded->needs, text_basename(name));
		else if (entry.d_tag == DT_FLAGS_1)
			loaded->stays |= !!(entry.d_un.d_val & (DF_1_PIE | DF_1_NODELETE));
	}
}

static void list_loaded(const struct space *space, u32 program, loaded_vector *all)
{
	SCOPED(pair_map_free) struct pair_map seen = { 0 };

	for (const struct mapping *each = space_next(space, 0); each;
	     each = space_next(space, each->end)) {
		struct binary *binary = each->binary;

		if (binary->kind != BINARY_FILE || !each->executable || each->program != program ||
		    pair_map_get(&seen, KEY(binary), 0).number)
			continue;
		pair_map_set(&seen, KEY(binary), 0, 1);
		vector_add(all, (struct loaded){ binary, text_basename(binary->path) });

		LOCK(&binary->mutex);
		const struct image *image = binary_executable(binary);
		if (image)
			read_needs(image, vector_last(all));
	}
}

/* NULL also if several have the name, since only one of them need stay. */
static struct loaded *find_named(loaded_vector *all, const char *name)
{
	struct loaded *found = NULL;

	vector_foreach(each, all) {
		if (!text_equal(each->name, name))
			continue;
		if (found)
			return NULL;
		found = each;
	}
	return found;
}

/* False once there is nothing more to mark. */
static bool mark_needed(loaded_vector *all)
{
	bool marked = false;

	vector_foreach(each, all) {
		if (!each->stays || each->visited)
			continue;
		marked = each->visited = true;
		vector_foreach(name, &each->needs) {
			struct loaded *needed = find_named(all, *name);

			if (needed)
				needed->stays = true;
		}
	}
	return marked;
}

bool code_stays_loaded(const struct space *space, const struct mapping *file)
{
	loaded_vector all = { 0 };
	bool stays = false;

	list_loaded(space, file->program, &all);
	while (mark_needed(&all))
		;
	vector_foreach(each, &all) {
		stays |= each->binary == file->binary && each->stays;
		vector_free(&each->needs);
	}
	vector_free(&all);
	return stays;
}
