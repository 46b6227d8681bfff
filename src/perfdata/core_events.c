#include "perfdata/core_events.h"

#include "base/text.h"

bool core_event_names_kind(const char *name)
{
	static const char *const kinds[] = { "cpu_core", "cpu_atom", "cpu_lowpower", "armv7_",
					     "armv8_",	 "armv9_",   "apple_" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts(name, kinds[i]))
			return true;
	return false;
}

char *core_event_plain_name(const char *name)
{
	const char *start = strchr(name, '/'), *end = strrchr(name, '/');

	if (start == end)
		return copy_text(name);

	bool has_colon = memchr(start, ':', (size_t)(end - start)) || end[1] == ':';
	return format_text("%.*s%s%s", (int)(end - start - 1), start + 1,
			   end[1] && !has_colon ? ":" : "", end + 1);
}

static bool has_its_kind(const char *const *names, const u32 *firsts, u32 first, u32 event)
{
	size_t length = strcspn(names[event], "/") + 1;

	for (u32 i = first; i < event; i++)
		if (firsts[i] == first && !strncmp(names[i], names[event], length))
			return true;
	return false;
}

/* What follows the kind, or NULL. */
static const char *rest_of(const char *name)
{
	return name && core_event_names_kind(name) ? strchr(name, '/') : NULL;
}

/* An event that was asked for twice stays two events. */
u32 *core_events_match(const char *const *names, size_t count)
{
	u32 *firsts = NEW_ARRAY(u32, count + 1);

	for (u32 event = 0; event < count; event++) {
		const char *rest = rest_of(names[event]);
		u32 first = rest ? 0 : event;

		while (first < event &&
		       (firsts[first] != first || !text_equal(rest_of(names[first]) ?: "", rest) ||
			has_its_kind(names, firsts, first, event)))
			first++;
		firsts[event] = first;
	}
	return firsts;
}
