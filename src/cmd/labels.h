/* --label, for the commands that write to a store. */
#pragma once

#include "cmd/options.h"
#include "store/batch.h"

/* Adds the host's name, unless it is among them or NULL. The texts lie in the pool. */
FALLIBLE struct error *labels_parse(const word_list *words, const char *host,
				    struct intern_pool *pool, label_vector *labels);
