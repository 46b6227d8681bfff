/*
 * The table of functions that a Go program has for its own tracebacks (pclntab), from Go 1.16 on.
 * It survives stripping. Each function has a name, flags, and lists that give a value for each of
 * its addresses: the size of the frame, the file, the line and the inlined call. All of it points
 * into the image.
 */
#pragma once

#include "binary/image.h"
#include "binary/symbols.h"

/* By the first release that wrote it. */
enum go_format { GO_FORMAT_NONE, GO_FORMAT_1_16, GO_FORMAT_1_18, GO_FORMAT_1_20 };

struct go_table {
	enum go_format format;
	u8 instruction_unit, word_size;
	u64 function_count;
	u64 address, names_address;
	u64 text; /* what the functions' addresses count from */
	struct cursor names, units, files, lists, functions;
};

/* Go 1.16 sets neither. */
enum { GO_TOP_FRAME = 1, GO_WRITES_STACK_POINTER = 2 };

struct go_function {
	u64 start, end; /* with the padding after it */
	const char *name;
	u32 frame_sizes, files, lines; /* lists, for go_table_value(); 0 where there is none */
	u32 unit; /* where its file numbers start in `units` */
	u8 flags;
	u32 extra_list_count, data_count;
	struct cursor extras; /* those lists, and then where that data is */
};

/* A function's inlined calls. */
struct go_inlining {
	u32 list; /* gives the number of the innermost call, or -1 */
	/* Where they are described. Before Go 1.18, the address of a pointer to that; since then,
	 * an offset from a pointer in the module. */
	u64 place;
};

bool image_is_go(const struct image *image);
/* Its format is GO_FORMAT_NONE if the image has no table that can be read. */
struct go_table go_table_of(const struct image *image);

/* The functions are numbered in the order of their addresses. */
bool go_table_function(const struct go_table *table, u64 index, struct go_function *function);
bool go_table_find(const struct go_table *table, u64 address, struct go_function *function);
/* False if the list ends before the address. */
bool go_table_value(const struct go_table *table, const struct go_function *function, u32 list,
		    u64 address, s32 *value);

/* NULL unless a name starts at that offset. */
const char *go_table_name(const struct go_table *table, u32 offset);
/* NULL if it is not known. */
const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  u64 address);
/* False if nothing was inlined into the function. */
bool go_table_inlining(const struct go_table *table, const struct go_function *function,
		       struct go_inlining *inlining);

/* The address of the runtime's description of the module that has the table, or 0. */
u64 go_module_of(const struct image *image, const struct go_table *table);
/* The pointer that is stored at an address, or 0. */
u64 go_pointer_at(const struct image *image, const struct go_table *table, u64 address);

/* For a Go program whose table cannot be read: the release that built it, such as "go1.15.2", on
 * the heap. NULL for any other file. */
char *go_release_without_table(const struct image *image);

/* Adds a symbol for each function in the image's table. */
void go_symbols_add(const struct image *image, struct symbol_table *symbols);
