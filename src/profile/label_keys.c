/* The labels of a store as sort keys. */
#include "profile/columns.h"

static struct cursor value_of(const struct sort_key *key, const struct subject *subject)
{
	size_t length = strlen(key->name);

	for (const char *at = subject->context->labels; at; at = strchr(at + 1, '\n'))
		if (!strncmp(at + 1, key->name, length) && at[length + 1] == '=')
			return cursor_over(at + length + 2, strcspn(at + length + 2, "\n"), false);
	return cursor_over("", 0, false);
}

u64 label_identity(const struct sort_key *key, const struct subject *subject)
{
	struct cursor value = value_of(key, subject);

	return hash_bytes(value.at, value.left, 0);
}

int label_compare(const struct sort_key *key, const struct subject *left,
		  const struct subject *right)
{
	struct cursor a = value_of(key, left), b = value_of(key, right);

	return memcmp(a.at, b.at, MIN(a.left, b.left)) ?: COMPARE(a.left, b.left);
}

void label_text(const struct sort_key *key, struct output *out, const struct subject *subject)
{
	struct cursor value = value_of(key, subject);

	if (value.left)
		output_bytes(out, value.at, value.left);
	else
		output_text(out, "N/A");
}
