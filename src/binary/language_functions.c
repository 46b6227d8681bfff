#include "binary/language_functions.h"

#include "base/text.h"

/* With these, a function fits in a record. */
#define LONGEST_NAME 2048
#define LONGEST_PATH 4096
#define HASH_MASK ((BIT(60) - 1) & -LANGUAGE_LINES)

static struct language_function *add(struct language_functions *functions, u64 address,
				     const char *name, const char *file, u32 first_line)
{
	size_t name_size = strlen(name) + 1, file_size = strlen(file) + 1;
	struct language_function *function = allocate(1, sizeof(*function) + name_size + file_size);

	function->address = address;
	function->first_line = first_line;
	memcpy(function->name, name, name_size);
	function->file = memcpy(function->name + name_size, file, file_size);
	pair_map_set_pointer(&functions->by_address, address, 0, function);
	return function;
}

u64 language_function_add(struct language_functions *functions, const char *name, const char *file,
			  u32 first_line)
{
	AUTO_FREE char *own_name = copy_text_part(name, strnlen(name, LONGEST_NAME));
	AUTO_FREE char *own_file = copy_text_part(file, strnlen(file, LONGEST_PATH));
	u64 hash = hash_pair(hash_bytes(own_name, strlen(own_name), first_line),
			     hash_bytes(own_file, strlen(own_file), 0));

	for (;; hash += LANGUAGE_LINES) {
		u64 address = LANGUAGE_MARK << 60 | (hash & HASH_MASK);
		const struct language_function *found =
			language_function_at(functions, address) ?:
				add(functions, address, own_name, own_file, first_line);

		if (found->first_line == first_line && text_equal(found->name, own_name) &&
		    text_equal(found->file, own_file))
			return address;
	}
}

struct language_function *language_function_at(const struct language_functions *functions,
					       u64 address)
{
	return pair_map_get(&functions->by_address, address & -LANGUAGE_LINES, 0).pointer;
}

void language_functions_sweep(struct language_functions *functions, const struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map old = functions->by_address;

	functions->by_address = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old) {
		if (pair_map_get(kept, slot->first, 0).number)
			pair_map_set(&functions->by_address, slot->first, 0, slot->value.number);
		else
			free(slot->value.pointer);
	}
}

void language_function_write(const struct language_function *function, u64 id, struct output *out)
{
	size_t start = record_begin_update(out, UPDATE_FUNCTION, id);

	output_u64(out, function->address);
	output_u64(out, function->first_line);
	output_bytes(out, function->name, strlen(function->name) + 1);
	output_bytes(out, function->file, strlen(function->file) + 1);
	record_end(out, start);
}

void language_function_restore(struct language_functions *functions, u64 address, const char *name,
			       const char *file, u32 first_line)
{
	if (address_is_made_up(address) && !language_function_at(functions, address))
		add(functions, address & -LANGUAGE_LINES, name, file, first_line);
}

void language_functions_read(struct language_functions *functions, const struct record *record)
{
	if (!record_is_update(record, UPDATE_FUNCTION))
		return;

	const char *name = (const char *)(record + 1) + 4 * sizeof(u64);
	const char *file = name + strlen(name) + 1, *end = (const char *)record + record->size;

	language_function_restore(functions, record_word(record, 2), name,
				  memchr(file, 0, (size_t)(end - file)) ? file : "",
				  (u32)record_word(record, 3));
}
