#include "runtimes/python_builtins.h"

#include "base/text.h"

#include <ctype.h>

#define LARGEST_DATA (64 * MIB)
#define LONGEST_NAME 64
#define METHOD_WORDS 4
#define METHOD_FLAGS 0x3ff
#define MOST_METHODS 1024
/* From the pointer to a table of methods, back to the name: in a module and in a static type. */
#define MODULE_NAME_WORDS 3
#define TYPE_NAME_WORDS 26
/* Any other type is made from a specification, which ends in a pointer to pairs of words. */
#define METHODS_SLOT 64
#define LAST_SLOT 127
#define SPECIFICATION_NAME_WORDS 3

/* The file's data, as it is once loaded at its own addresses. */
struct data {
	const struct image *image;
	u64 start, count;
	u64 *words;
	struct pair_map
		pointers; /* from an address in it to the number of a word that points there */
	struct arena *arena;
	struct pair_map *names;
};

static void relocate(struct data *data)
{
	Elf_Scn *section = image_section(data->image, ".rela.dyn", NULL);
	Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
	GElf_Rela entry;

	for (int i = 0; table && gelf_getrela(table, i, &entry); i++)
		if (!GELF_R_SYM(entry.r_info) &&
		    (entry.r_offset - data->start) / sizeof(u64) < data->count)
			data->words[(entry.r_offset - data->start) / sizeof(u64)] =
				(u64)entry.r_addend;
}

static void load(struct data *data)
{
	GElf_Shdr header;

	if (!image_section(data->image, ".data", &header) || header.sh_size > LARGEST_DATA ||
	    header.sh_addr % sizeof(u64))
		return;
	data->start = header.sh_addr;
	data->words = NEW_ARRAY(u64, header.sh_size / sizeof(u64) + 1);
	if (image_read(data->image, header.sh_offset, data->words, header.sh_size))
		data->count = header.sh_size / sizeof(u64);
	relocate(data);
}

static u64 word(const struct data *data, u64 number)
{
	return number < data->count ? data->words[number] : 0;
}

static u64 number_of(const struct data *data, u64 address)
{
	return address % sizeof(u64) ? data->count : (address - data->start) / sizeof(u64);
}

static bool read_name(const struct data *data, u64 address, char name[LONGEST_NAME])
{
	size_t length = 0;

	if (!address || !runtime_constant(data->image, address, name, LONGEST_NAME))
		return false;
	while (length < LONGEST_NAME - 1 &&
	       (isalnum((u8)name[length]) || name[length] == '_' || name[length] == '.'))
		length++;
	return length && !name[length];
}

/* A name, a function, flags and a text. */
static bool is_method(const struct data *data, u64 number)
{
	return word(data, number) && word(data, number + 2) - 1 < METHOD_FLAGS &&
	       image_is_code(data->image, word(data, number + 1));
}

static bool find_owner(const struct data *data, u64 number, char name[LONGEST_NAME])
{
	if (word(data, number - 1) != METHODS_SLOT)
		return read_name(data, word(data, number - MODULE_NAME_WORDS), name) ||
		       read_name(data, word(data, number - TYPE_NAME_WORDS), name);
	for (u64 slot = number - 1; word(data, slot) - 1 < LAST_SLOT; slot -= 2) {
		u64 user = pair_map_get(&data->pointers, slot, 0).number;

		if (user)
			return read_name(data, word(data, user - SPECIFICATION_NAME_WORDS), name);
	}
	return false;
}

static const char *last_part(const char *name)
{
	return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static void add_methods(struct data *data, u64 first, const char *owner)
{
	char method[LONGEST_NAME];

	for (u64 at = first; at < first + (u64)MOST_METHODS * METHOD_WORDS && word(data, at);
	     at += METHOD_WORDS) {
		if (!is_method(data, at) || !read_name(data, word(data, at), method))
			continue;

		const char *other = pair_map_get(data->names, word(data, at + 1), 0).constant;
		AUTO_FREE char *name = text_equal(owner, "builtins") ?
					       copy_text(method) :
					       format_text("%s.%s", owner, method);
		pair_map_set_pointer(
			data->names, word(data, at + 1), 0,
			arena_text(data->arena, !other || text_equal(other, name)    ? name :
						text_equal(last_part(other), method) ? method :
										       ""));
	}
}

void python_builtins_find(const struct image *image, struct arena *arena, struct pair_map *names)
{
	struct data data = { image, .arena = arena, .names = names };
	char owner[LONGEST_NAME];

	load(&data);
	for (u64 i = 1; i < data.count; i++)
		if (word(&data, number_of(&data, data.words[i])) - 1 < LAST_SLOT)
			pair_map_set(&data.pointers, number_of(&data, data.words[i]), 0, i);
	for (u64 i = 0; i < data.count; i++) {
		u64 table = number_of(&data, data.words[i]);

		if (table < data.count && is_method(&data, table) && find_owner(&data, i, owner))
			add_methods(&data, table, owner);
	}
	free(data.words);
	pair_map_free(&data.pointers);
}
