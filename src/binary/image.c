#include "binary/image.h"

#include "base/file.h"
#include "base/text.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_PAGE 4096
#define READ_BLOCK (16 * KIB)
#define LEAST_PARTIAL_SIZE (256 * KIB)

/* Runs before main(), because libelf wants it before the first call from any thread. */
__attribute__((constructor)) static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static struct build_id read_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return size > 0 ? build_id_from(bytes, (size_t)size) : (struct build_id){ 0 };
}

static struct image *complete(struct image *image, const char *path)
{
	size_t count = 0;

	if (!image->elf || !gelf_getehdr(image->elf, &image->header)) {
		image_close(image);
		return NULL;
	}
	image->path = copy_text(path);
	image->id = read_build_id(image->elf);
	elf_getphdrnum(image->elf, &count);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(image->elf, (int)i, &header))
			break;
		if (header.p_type == PT_LOAD)
			vector_add(&image->segments,
				   (struct segment){ header.p_offset, header.p_vaddr,
						     header.p_filesz, header.p_memsz,
						     header.p_flags & PF_X });
	}
	return image;
}

struct image *image_from_fd(int fd, const char *path, enum image_access access)
{
	struct image *image = NEW(struct image);
	bool reads = access == IMAGE_READ || access == IMAGE_READ_WHOLE;

	image->fd = fd;
	image->is_mapped = access == IMAGE_MAPPED;
	image->reads_parts = access == IMAGE_READ;
	image->elf = access == IMAGE_PACKED ?
			     dwelf_elf_begin(fd) :
			     elf_begin(fd, reads ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
	if (access == IMAGE_READ_WHOLE)
		elf_rawfile(image->elf, NULL);
	if (image->elf && !reads && !elf_cntl(image->elf, ELF_C_FDREAD))
		close_scoped(&image->fd);
	return complete(image, path);
}

struct image *image_from_bytes(void *bytes, size_t size, const char *path)
{
	struct image *image = NEW(struct image);

	image->fd = -1;
	image->owned_bytes = bytes;
	image->elf = elf_memory(bytes, size);
	return complete(image, path);
}

void image_close(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	close_scoped(&image->fd);
	vector_free(&image->segments);
	free(image->owned_bytes);
	vector_free_all(&image->inflated, inflated_free);
	vector_foreach(section, &image->partial) {
		free(section->bytes);
		free(section->has_block);
	}
	vector_free(&image->partial);
	free(image->path);
	free(image);
}

void image_close_scoped(struct image **image)
{
	image_close(*image);
}

struct build_id image_build_id_of(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct build_id id =
		elf_kind(elf) == ELF_K_ELF ? read_build_id(elf) : (struct build_id){ 0 };

	elf_end(elf);
	return id;
}

const char *image_section_name(const struct image *image, const GElf_Shdr *header)
{
	size_t names;

	return (elf_getshdrstrndx(image->elf, &names) ? NULL : elf_strptr(image->elf, names, header->sh_name)) ?:
		       "";
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
	GElf_Shdr own;

	header = header ?: &own;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && text_equal(image_section_name(image, header), name))
			return section;
	return NULL;
}

static struct cursor bytes_of(const struct image *image, Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, NULL);

	return cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0,
			   image_is_swapped(image));
}

struct cursor image_section_bytes(const struct image *image, const char *name)
{
	return bytes_of(image, image_section(image, name, NULL));
}

bool image_read(const struct image *image, u64 offset, void *bytes, size_t size)
{
	if (image->fd >= 0)
		return pread(image->fd, bytes, size, (off_t)offset) == (ssize_t)size;

	size_t whole = 0;
	const char *file = elf_rawfile(image->elf, &whole);
	if (!file || offset > whole || size > whole - offset)
		return false;
	memcpy(bytes, file + offset, size);
	return true;
}

static struct partial_section *partial_for(struct image *image, const GElf_Shdr *header)
{
	struct stat status;

	vector_foreach(section, &image->partial)
		if (section->offset == header->sh_offset && section->size == header->sh_size)
			return section;
	if (fstat(image->fd, &status) || header->sh_size > (u64)status.st_size)
		return NULL;
	vector_add(&image->partial,
		   (struct partial_section){ header->sh_offset, header->sh_size,
					     reallocate(NULL, header->sh_size, 1),
					     NEW_ARRAY(bool, header->sh_size / READ_BLOCK + 1) });
	return vector_last(&image->partial);
}

/* A few instructions of a compiler or a browser must not cost the reading of all its code. */
static struct cursor read_part(const struct image *image, const GElf_Shdr *header, u64 start,
			       u64 size)
{
	const struct partial_section *section = partial_for((struct image *)image, header);

	for (u64 at = start - start % READ_BLOCK; section && at < start + size; at += READ_BLOCK) {
		if (!section->has_block[at / READ_BLOCK] &&
		    !image_read(image, section->offset + at, section->bytes + at,
				MIN(READ_BLOCK, section->size - at)))
			return (struct cursor){ 0 };
		section->has_block[at / READ_BLOCK] = true;
	}
	return section ? cursor_over(section->bytes + start, size, image_is_swapped(image)) :
			 (struct cursor){ 0 };
}

/* So many bytes from an address, up to the end of its section, which must have a flag. */
static struct cursor part_of_section(const struct image *image, u64 address, u64 size, u64 flag)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & flag) ||
		    header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
			continue;
		u64 start = address - header.sh_addr;

		if (image->reads_parts && image->fd >= 0 && header.sh_size >= LEAST_PARTIAL_SIZE &&
		    size < header.sh_size)
			return read_part(image, &header, start, MIN(size, header.sh_size - start));

		struct cursor bytes = bytes_of(image, section);
		cursor_bytes(&bytes, start);
		bytes.left = MIN(size, bytes.left);
		return bytes;
	}
	return (struct cursor){ 0 };
}

struct cursor image_bytes_at(const struct image *image, u64 address, u64 size)
{
	return part_of_section(image, address, size, SHF_EXECINSTR);
}

struct cursor image_data_at(const struct image *image, u64 address)
{
	return part_of_section(image, address, UINT64_MAX, SHF_ALLOC);
}

bool image_address_of(const struct image *image, u64 offset, u64 *address)
{
	const struct segment *found = NULL;

	vector_foreach(segment, &image->segments) {
		/* Zero-filled data continues after the segment's bytes, up to the end of their
		 * page. */
		u64 reach = MIN(segment->memory_size, segment->file_size + SMALLEST_PAGE);

		if (offset - segment->offset < segment->file_size) {
			found = segment;
			break;
		}
		if (offset - segment->offset < reach)
			found = segment;
	}
	if (found)
		*address = offset - found->offset + found->address;
	return found;
}

bool image_offset_of(const struct image *image, u64 address, u64 *offset)
{
	vector_foreach(segment, &image->segments) {
		*offset = address - segment->address + segment->offset;
		if (address - segment->address < segment->file_size)
			return true;
	}
	return false;
}

bool image_is_code(const struct image *image, u64 address)
{
	vector_foreach(segment, &image->segments)
		if (segment->executable && address - segment->address < segment->file_size)
			return true;
	return false;
}
