#include "binary/cache_paths.h"

#include "base/output.h"
#include "base/text.h"

char *cache_link_name(const struct build_id *id)
{
	struct build_id_text hex = build_id_text(id);

	return format_text(".build-id/%.2s/%s", hex.text, hex.text + 2);
}

char *cache_link_path(const char *directory, const struct build_id *id)
{
	AUTO_FREE char *name = cache_link_name(id);

	return format_text("%s/%s", directory, name);
}

char *cache_path(const char *directory, const struct build_id *id, const char *file)
{
	AUTO_FREE char *link = cache_link_path(directory, id);

	return format_text("%s/%s", link, file);
}

char *cache_entry_name(const struct build_id *id, const char *name)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };
	struct output entry = { 0 };

	text_split(name, "/", &parts);
	vector_foreach(part, &parts)
		if (!text_equal(*part, ".") && !text_equal(*part, "..") &&
		    !text_equal(*part, ".build-id"))
			output_printf(&entry, "%s/", *part);
	output_text(&entry, build_id_text(id).text);
	output_string(&entry);
	return entry.data;
}
