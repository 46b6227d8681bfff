#include "binary/debuginfod.h"

#include "base/library.h"
#include "base/text.h"
#include "base/workers.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

struct debuginfod {
	struct notices *notices;
	void *library;
	debuginfod_client *client;
	pthread_mutex_t mutex;
	bool unreachable;
};

struct error *debuginfod_new(const char *urls, struct notices *notices, struct debuginfod **servers)
{
	void *library;

	if (!text_equal(urls, "system"))
		setenv(DEBUGINFOD_URLS_ENV_VAR, urls, true);
	if (!*(getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
		return error_new("debuginfod has no server. Give --debuginfod=URL, or "
				 "set " DEBUGINFOD_URLS_ENV_VAR ".");
	TRY(library_load(LIBRARY_DEBUGINFOD, &library));

	debuginfod_client *client =
		((debuginfod_client * (*)(void)) library_function(library, "debuginfod_begin"))();
	if (!client)
		out_of_memory();
	*servers = NEW(struct debuginfod);
	(*servers)->notices = notices;
	(*servers)->library = library;
	(*servers)->client = client;
	return NULL;
}

void debuginfod_free(struct debuginfod *servers)
{
	if (servers)
		LIBRARY_CALL(servers->library, debuginfod_end, servers->client);
	free(servers);
}

char *debuginfod_fetch(struct debuginfod *servers, const struct build_id *id, bool executable)
{
	char *path = NULL;

	if (!servers || !id->size)
		return NULL;
	LOCK(&servers->mutex);
	if (servers->unreachable)
		return NULL;

	int result = executable ? LIBRARY_CALL(servers->library, debuginfod_find_executable,
					       servers->client, id->bytes, id->size, &path) :
				  LIBRARY_CALL(servers->library, debuginfod_find_debuginfo,
					       servers->client, id->bytes, id->size, &path);
	if (result >= 0) {
		close(result);
		return path;
	}
	/* One time-out is enough: do not wait again for each binary. */
	servers->unreachable = result != -ENOENT;
	if (servers->unreachable)
		notice(servers->notices, "Warning: debuginfod failed (%s). Check the URL: %s",
		       strerror(-result), getenv(DEBUGINFOD_URLS_ENV_VAR));
	return NULL;
}
