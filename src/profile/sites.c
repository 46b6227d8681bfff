#include "profile/sites.h"

#include "base/text.h"

const struct site *location_site_in(struct binary *binary, const struct location *location)
{
	if (!binary || !location || binary->serial != location->dso->serial)
		return NULL;

	const struct site *site = binary_site(binary, location->address);
	const struct symbol *named = location->symbol;

	binary_resolve(binary, 0);
	const struct symbol *found = site_function(site);

	return !named || (found && (text_equal(found->raw_name, named->raw_name) ||
				    text_equal(found->name, named->name))) ?
		       site :
		       NULL;
}

const struct site *location_site(const struct catalog *catalog, const struct location *location)
{
	return location ? location_site_in(catalog_find(catalog, location->dso->serial), location) :
			  NULL;
}

struct data_type *frame_data_type(const struct catalog *catalog, const struct frame *frame)
{
	return frame->access && frame->access->type ?
		       access_at(location_site(catalog, frame->location), frame->late).type :
		       NULL;
}
