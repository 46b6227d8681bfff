#include "binary/usdt_notes.h"

#define USDT_NOTE 3

static struct cursor padded_part(struct cursor *notes, u32 size)
{
	struct cursor part = cursor_part(notes, size);

	cursor_bytes(notes, (0 - (size_t)size) % sizeof(u32));
	return part;
}

void usdt_notes_read(const struct image *image, usdt_note_vector *notes)
{
	struct cursor all = image_section_bytes(image, ".note.stapsdt");

	while (all.left && !all.overrun && image->header.e_ident[EI_CLASS] == ELFCLASS64) {
		u32 name_size = cursor_u32(&all), size = cursor_u32(&all), type = cursor_u32(&all);

		padded_part(&all, name_size);

		struct cursor body = padded_part(&all, size);
		struct usdt_note note = { .address = cursor_u64(&body) };
		cursor_u64(&body);

		u64 semaphore = cursor_u64(&body);
		note.provider = cursor_text(&body);
		note.name = cursor_text(&body);
		note.arguments = body.left ? cursor_text(&body) : "";
		if (semaphore)
			image_offset_of(image, semaphore, &note.semaphore);
		if (type == USDT_NOTE && !body.overrun && !all.overrun &&
		    image_is_code(image, note.address) &&
		    image_offset_of(image, note.address, &note.offset))
			vector_add(notes, note);
	}
}
