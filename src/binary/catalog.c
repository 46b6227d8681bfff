#include "binary/catalog.h"

#include "base/text.h"
#include "binary/file_identity.h"
#include "binary/jit_file.h"

struct catalog *catalog_new(const struct binary_settings *settings)
{
	struct catalog *catalog = NEW(struct catalog);

	catalog->settings = *settings;
	return catalog;
}

static void sweep_names(struct catalog *catalog, const struct pair_map *kept)
{
	SCOPED(hash_index_free) struct hash_index old = catalog->names;

	catalog->names = (struct hash_index){ 0 };
	for (size_t i = 0; old.slots && i <= old.mask; i++)
		if (old.slots[i].item && pair_map_get(kept, KEY(old.slots[i].item), 0).number)
			hash_index_add(&catalog->names, old.slots[i].hash, old.slots[i].item);
		else
			free(old.slots[i].item);
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	vector_free_all(&catalog->binaries, binary_free);
	pair_map_free(&catalog->by_identity);
	pair_map_free(&catalog->listed_ids);
	sweep_names(catalog, &(struct pair_map){ 0 });
	language_functions_sweep(&catalog->functions, &(struct pair_map){ 0 });
	intern_pool_free(&catalog->pool);
	free(catalog);
}

static const char *intern_name(struct catalog *catalog, const char *text)
{
	u64 hash = hash_bytes(text, strlen(text), 0);
	struct hash_probe probe = hash_probe(&catalog->names, hash);
	char *name;

	while ((name = hash_next(&probe)))
		if (text_equal(name, text))
			return name;
	hash_index_add(&catalog->names, hash, name = copy_text(text));
	return name;
}

const char *catalog_name(struct catalog *catalog, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	return intern_name(catalog, safe);
}

/* Never 0, which stands for the latest binary of a path. */
static u64 identity(enum binary_kind kind, const struct build_id *id, u64 instance)
{
	return hash_bytes(id, sizeof(*id), hash_pair(kind, instance)) | 1;
}

void catalog_list(struct catalog *catalog, const char *path, const struct build_id *id)
{
	path = intern_name(catalog, path);
	pair_map_set_pointer(&catalog->listed_ids, KEY(path), 0,
			     intern_bytes(&catalog->pool, id, sizeof(*id)));

	/* In a pipe the build id may follow the mapping, though it comes before the first sample.
	 */
	struct binary *early = pair_map_get(&catalog->by_identity, KEY(path), 0).pointer;
	if (early && !early->id.size && !early->files)
		early->id = *id;
}

/* "[ath9k_hw]" for ".../ath9k-hw.ko.xz", as kallsyms spells it. */
static char *module_name(const char *path)
{
	const char *file = text_basename(path), *suffix = strstr(file, ".ko");
	char *name = suffix ? format_text("[%.*s]", (int)(suffix - file), file) : copy_text(file);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static char *short_name(const struct catalog *catalog, const struct binary *binary)
{
	const char *file = text_basename(binary->path);

	if (binary->kind == BINARY_MODULE)
		return module_name(binary->path);
	if (binary->kind == BINARY_JIT)
		return format_text("[JIT] tid %ld",
				   strtol(file + strcspn(file, "0123456789"), NULL, 10));
	if (binary->kind == BINARY_KERNEL &&
	    strstr(catalog->settings.vmlinux ?: binary->path, "vmlinux"))
		return copy_text("[kernel.vmlinux]");
	return copy_text(file);
}

static struct binary *add_binary(struct catalog *catalog, enum binary_kind kind, const char *path,
				 const struct build_id *id)
{
	const struct build_id *listed = pair_map_get(&catalog->listed_ids, KEY(path), 0).constant;
	struct binary *binary = NEW(struct binary);

	binary->serial = ++catalog->last_serial;
	binary->kind = kind;
	binary->path = path;
	binary->id = id->size || !listed ? *id : *listed;
	binary->settings = &catalog->settings;
	binary->functions = &catalog->functions;

	AUTO_FREE char *name = short_name(catalog, binary);
	binary->name = catalog_name(catalog, name);
	/* perf shows a module's path only when the recording has its build id. */
	binary->label = kind == BINARY_MODULE && !binary->id.size ? binary->name :
								    catalog_name(catalog, path);
	vector_add(&catalog->binaries, binary);

	struct binary *earlier = pair_map_get(&catalog->by_identity, KEY(path), 0).pointer;
	struct jit_owner owner;
	if (earlier && kind == BINARY_JIT && jit_id_owner(id, &owner))
		earlier->pid_reused_at = owner.started;
	pair_map_set_pointer(&catalog->by_identity, KEY(path), 0, binary);
	return binary;
}

struct binary *catalog_get(struct catalog *catalog, enum binary_kind kind, const char *path,
			   const struct build_id *id, u64 instance)
{
	u64 key = identity(kind, id, instance);

	path = intern_name(catalog, path);
	struct binary *binary = pair_map_get(&catalog->by_identity, KEY(path), key).pointer;
	if (!binary) {
		binary = add_binary(catalog, kind, path, id);
		pair_map_set_pointer(&catalog->by_identity, KEY(path), key, binary);
	}
	return binary;
}

/* `earlier` is the latest binary of the same path, and has been compared with those before it. */
static void compare_files(struct catalog *catalog, struct binary *binary,
			  const struct binary *earlier)
{
	binary->has_namesake = earlier->has_namesake;
	if (binary->has_namesake || !files_differ(&binary->file, &earlier->file) ||
	    files_may_be_copies(&binary->file, &earlier->file))
		return;
	vector_foreach(each, &catalog->binaries)
		(*each)->has_namesake |= (*each)->path == binary->path;
}

struct binary *catalog_get_mapped(struct catalog *catalog, enum binary_kind kind,
				  const struct mmap_fields *mmap)
{
	const struct file_identity *file = &mmap->file;

	if (kind != BINARY_FILE || mmap->build_id.size || !file->inode)
		return catalog_get(catalog, kind, mmap->path, &mmap->build_id, 0);

	const char *path = intern_name(catalog, mmap->path);
	if (pair_map_get(&catalog->listed_ids, KEY(path), 0).number)
		return catalog_get(catalog, kind, path, &mmap->build_id, 0);

	u64 key = identity(kind, &mmap->build_id,
			   file_is_stamped(file) ? file->generation : file->inode);
	const struct binary *earlier = pair_map_get(&catalog->by_identity, KEY(path), 0).pointer;
	struct binary *binary = pair_map_get(&catalog->by_identity, KEY(path), key).pointer;

	/* An inode is given out again when its file has been deleted. */
	if (binary && !files_differ(&binary->file, file)) {
		binary->file.generation = binary->file.generation ?: file->generation;
		return binary;
	}
	binary = add_binary(catalog, kind, path, &mmap->build_id);
	binary->file = *file;
	pair_map_set_pointer(&catalog->by_identity, KEY(path), key, binary);
	if (earlier)
		compare_files(catalog, binary, earlier);
	return binary;
}

struct binary *catalog_get_source(struct catalog *catalog, u64 address)
{
	const struct language_function *function =
		language_function_at(&catalog->functions, address);

	return function ? catalog_get(catalog, BINARY_SOURCE,
				      *function->file ? function->file : "[no file]",
				      &(struct build_id){ 0 }, 0) :
			  NULL;
}

struct binary *catalog_find(const struct catalog *catalog, u64 serial)
{
	size_t at = vector_partition_point(&catalog->binaries, each, (*each)->serial < serial);

	return at < catalog->binaries.count && catalog->binaries.items[at]->serial == serial ?
		       catalog->binaries.items[at] :
		       NULL;
}

/* False if there was nothing to close. */
static bool close_binary(struct binary *binary)
{
	if (!binary->files && !binary->symbols_read && !binary->unwind)
		return false;

	struct binary *old = copy_bytes(binary, sizeof(*binary));
	memset(&binary->trouble, 0, sizeof(*binary) - offsetof(struct binary, trouble));
	binary_free(old);
	return true;
}

bool catalog_sweep(struct catalog *catalog, struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map old = catalog->by_identity;
	size_t count = 0;
	bool has_closed = false;

	vector_foreach(each, &catalog->binaries) {
		struct binary *binary = *each;

		if (binary->pins)
			pair_map_set(kept, KEY(binary), 0, KEPT_WHOLE);

		u64 fate = pair_map_get(kept, KEY(binary), 0).number;
		if (!fate) {
			binary_free(binary);
			has_closed = true;
			continue;
		}
		has_closed |= fate == KEPT_CLOSED && close_binary(binary);
		catalog->binaries.items[count++] = binary;
		pair_map_set(kept, KEY(binary->path), 0, KEPT_WHOLE);
		pair_map_set(kept, KEY(binary->label), 0, KEPT_WHOLE);
		pair_map_set(kept, KEY(binary->name), 0, KEPT_WHOLE);
	}
	catalog->binaries.count = count;
	catalog->by_identity = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old)
		if (pair_map_get(kept, slot->value.number, 0).number)
			pair_map_set(&catalog->by_identity, slot->first, slot->second,
				     slot->value.number);
	pair_map_foreach(slot, &catalog->listed_ids)
		pair_map_set(kept, slot->first, 0, KEPT_WHOLE);
	sweep_names(catalog, kept);
	return has_closed;
}

static int compare_work(const void *left, const void *right)
{
	return COMPARE((*(struct binary *const *)right)->unresolved.count,
		       (*(struct binary *const *)left)->unresolved.count);
}

struct resolving {
	VECTOR(struct binary *) busy;
	unsigned wanted;
};

static void resolve_one(void *context, size_t index)
{
	const struct resolving *resolving = context;

	binary_resolve(resolving->busy.items[index], resolving->wanted);
}

void catalog_resolve(struct catalog *catalog, unsigned wanted)
{
	struct resolving resolving = { .wanted = wanted };

	vector_foreach(binary, &catalog->binaries)
		if ((*binary)->unresolved.count ||
		    (binary_is_hit(*binary) && wanted & ~(*binary)->wanted))
			vector_add(&resolving.busy, *binary);
	vector_sort(&resolving.busy, compare_work);
	workers_run(resolving.busy.count, resolve_one, &resolving);
	vector_free(&resolving.busy);
}
