/* What --alloc means for the other settings of `record`. */
#pragma once

#include "cmd/record.h"

/* Before sampling_parse(). It chooses the events, and refuses what cannot go with them. */
FALLIBLE struct error *record_alloc_choose(struct record_settings *settings);
