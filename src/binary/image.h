/* An open ELF file. libelf is not thread-safe, so an image belongs to one thread at a time. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/notices.h"
#include "binary/inflated.h"

#include <elfutils/libdw.h>
#include <gelf.h>

struct segment {
	u64 offset, address, file_size, memory_size;
	bool executable;
};

/* A large section of a file that is not mapped. Its bytes are read as they are asked for. */
struct partial_section {
	u64 offset, size;
	u8 *bytes;
	bool *has_block;
};

struct image {
	Elf *elf;
	char *path;
	GElf_Ehdr header;
	struct build_id id;
	VECTOR(struct segment) segments;
	int fd; /* -1 once the contents are in memory */
	bool reads_parts; /* it is IMAGE_READ */
	void *owned_bytes;
	bool is_mapped;
	VECTOR(struct inflated) inflated; /* the contents of debug sections */
	VECTOR(struct partial_section) partial;
};

enum image_access {
	IMAGE_MAPPED,
	/* Slower, but a file that shrinks meanwhile gives an error, not a signal. */
	IMAGE_READ,
	/* The same, but all at once. Only such an image may later be asked for its whole file, or
	 * give up its descriptor: libelf would lose the sections that it had read one by one. */
	IMAGE_READ_WHOLE,
	/* A kernel module, which may be compressed as a whole. */
	IMAGE_PACKED,
};

/* These take over the descriptor or the heap block, and give NULL if it is not a sound ELF file. */
struct image *image_from_fd(int fd, const char *path, enum image_access access);
struct image *image_from_bytes(void *bytes, size_t size, const char *path);
void image_close(struct image *image);
#define AUTO_IMAGE SCOPED(image_close_scoped)
void image_close_scoped(struct image **image);

/* The build id of an open file, whose descriptor stays the caller's. */
struct build_id image_build_id_of(int fd);

/* Whether it has the other byte order. */
static inline bool image_is_swapped(const struct image *image)
{
	return (image->header.e_ident[EI_DATA] == ELFDATA2MSB) !=
	       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

/* A section that has contents in this file, or NULL. `header` may be NULL. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);
const char *image_section_name(const struct image *image, const GElf_Shdr *header);
/* A section's stored bytes; the cursor is empty if there is none. */
struct cursor image_section_bytes(const struct image *image, const char *name);

/* The address that the file's symbols and DWARF give to the byte at an offset. */
bool image_address_of(const struct image *image, u64 offset, u64 *address);
bool image_is_code(const struct image *image, u64 address);
/* The offset of the byte at an address. */
bool image_offset_of(const struct image *image, u64 address, u64 *offset);
/* Copies bytes from an offset, without keeping their section in memory. */
bool image_read(const struct image *image, u64 offset, void *bytes, size_t size);
/* The code at such an address, up to the end of its section. */
struct cursor image_bytes_at(const struct image *image, u64 address, u64 size);
/* The same for data. */
struct cursor image_data_at(const struct image *image, u64 address);

/* A debug section's contents, inflated if need be; the cursor is empty if it has none. */
struct cursor image_debug_bytes(const struct image *image, const char *name);
/* Its DWARF without macros, and unless asked without the places of variables; or NULL. The caller
 * ends it, and leaves the other halves of skeletons to split_files.h. */
Dwarf *image_begin_dwarf(const struct image *image, bool with_locations,
			 const struct notices *progress);
/* The same, but if `*coming` is set, that is still unpacking the units. The caller waits for each
 * that it reads, and then calls the next function, which is false if they are damaged. */
Dwarf *image_begin_dwarf_early(const struct image *image, bool with_locations,
			       const struct notices *progress, struct inflater **coming);
bool image_finish_units(const struct image *image, struct inflater *coming);
