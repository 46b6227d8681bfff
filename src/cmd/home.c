#include "cmd/home.h"

#include <pwd.h>
#include <unistd.h>

/* NULL if there is none. */
static const char *home_of(const char *user)
{
	const char *home = *user ? NULL : getenv("HOME");

	if (!home || !*home) {
		const struct passwd *entry = *user ? getpwnam(user) : getpwuid(geteuid());

		home = entry ? entry->pw_dir : "";
	}
	return *home ? home : NULL;
}

struct error *home_expand(const char *path, char **expanded)
{
	if (!path || *path != '~') {
		*expanded = path ? copy_text(path) : NULL;
		return NULL;
	}
	const char *rest = strchrnul(path, '/');
	AUTO_FREE char *user = copy_text_part(path + 1, (size_t)(rest - path - 1));
	const char *home = home_of(user);

	if (!home)
		return error_new(
			"cannot expand %s, as %s%s has no home directory. Give the whole path%s.",
			path, *user ? "the user " : "this user", user,
			*user ? "" : ", or set HOME");
	*expanded = format_text("%s%s", home, rest);
	return NULL;
}

struct error *home_find_cache(const char *chosen, char **cache)
{
	return home_expand(chosen && *chosen ? chosen : home_of("") ? "~/.debug" : "", cache);
}

struct error *need_cache(const struct invocation *invocation)
{
	return *invocation->cache ? NULL : error_new(NO_CACHE_MESSAGE);
}
