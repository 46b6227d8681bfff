#include "binary/catalog.h"

#include "base/text.h"
#include "perfdata/format.h"

struct catalog *catalog_new(const struct binary_settings *settings)
{
	struct catalog *catalog = NEW(struct catalog);

	catalog->settings = *settings;
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	vector_free_all(&catalog->binaries, binary_free);
	pair_map_free(&catalog->by_identity);
	pair_map_free(&catalog->listed_ids);
	intern_pool_free(&catalog->pool);
	free(catalog);
}

static u64 identity(struct catalog *catalog, enum binary_kind kind, const struct build_id *id,
		    u64 instance)
{
	struct PACKED {
		struct build_id id;
		u8 kind;
		u64 instance;
	} key = { *id, (u8)kind, instance };

	return KEY(intern_bytes(&catalog->pool, &key, sizeof(key)));
}

void catalog_list(struct catalog *catalog, const char *path, const struct build_id *id)
{
	path = intern_text(&catalog->pool, path);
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

	binary->kind = kind;
	binary->path = path;
	binary->id = id->size || !listed ? *id : *listed;
	binary->settings = &catalog->settings;

	AUTO_FREE char *name = short_name(catalog, binary);
	binary->name = intern_printable(&catalog->pool, name);
	/* perf shows a module's path only when the recording has its build id. */
	binary->label = kind == BINARY_MODULE && !binary->id.size ?
				binary->name :
				intern_printable(&catalog->pool, path);
	vector_add(&catalog->binaries, binary);
	pair_map_set_pointer(&catalog->by_identity, KEY(path), 0, binary);
	return binary;
}

struct binary *catalog_get(struct catalog *catalog, enum binary_kind kind, const char *path,
			   const struct build_id *id, u64 instance)
{
	u64 key = identity(catalog, kind, id, instance);

	path = intern_text(&catalog->pool, path);
	struct binary *binary = pair_map_get(&catalog->by_identity, KEY(path), key).pointer;
	if (!binary) {
		binary = add_binary(catalog, kind, path, id);
		pair_map_set_pointer(&catalog->by_identity, KEY(path), key, binary);
	}
	return binary;
}

static bool survives(const struct binary *binary, const struct pair_map *kept)
{
	return binary->pins || pair_map_get(kept, KEY(binary), 0).number;
}

void catalog_sweep(struct catalog *catalog, const struct pair_map *kept,
		   void (*gone)(void *context, const struct binary *binary), void *context)
{
	SCOPED(pair_map_free) struct pair_map old = catalog->by_identity;
	size_t count = 0;

	catalog->by_identity = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old)
		if (survives(slot->value.pointer, kept))
			pair_map_set_pointer(&catalog->by_identity, slot->first, slot->second,
					     slot->value.pointer);
	vector_foreach(binary, &catalog->binaries) {
		if (survives(*binary, kept)) {
			catalog->binaries.items[count++] = *binary;
			continue;
		}
		gone(context, *binary);
		binary_free(*binary);
	}
	catalog->binaries.count = count;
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
