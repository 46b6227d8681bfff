#include "cmd/labels.h"

#include "base/text.h"
#include "profile/query.h"
#include "store/question.h"

#include <ctype.h>

#define LONGEST_LABEL 1024

static bool has_label(const label_vector *labels, const char *name)
{
	vector_foreach(label, labels)
		if (text_equal(label->name, name))
			return true;
	return false;
}

struct error *labels_parse(const word_list *words, const char *host, struct intern_pool *pool,
			   label_vector *labels)
{
	static const char *const taken[] = { LABEL_EVENT, LABEL_MEASURE, LABEL_STATE, "since",
					     "until",	  "sym",	 NULL };

	vector_foreach(word, words) {
		AUTO_FREE char *copy = copy_text(*word);
		char *value = copy, *name = text_trim(strsep(&value, "="));

		if (strlen(*word) > LONGEST_LABEL)
			return error_usage("a label has at most %d bytes", LONGEST_LABEL);
		if (!value || !*value || !text_matches_whole(LABEL_NAME_PATTERN, name))
			return error_usage(
				"a label is NAME=VALUE, with letters, digits, _, . and - in "
				"the name; not '%s'",
				*word);
		for (char *at = name; *at; at++)
			*at = (char)tolower((u8)*at);
		if (text_matches_any(taken, name) || column_exists(name))
			return error_usage("%s has a meaning already. Give the label another name.",
					   name);
		if (has_label(labels, name))
			return error_usage("the label %s is given twice", name);
		vector_add(labels,
			   (struct label){ intern_text(pool, name), intern_text(pool, value) });
	}
	if (host && !has_label(labels, LABEL_HOST))
		vector_add(labels, (struct label){ LABEL_HOST, intern_text(pool, host) });
	return NULL;
}
