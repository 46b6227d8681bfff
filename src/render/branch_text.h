/* A sample's branches as `script` prints them. */
#pragma once

#include "perfdata/sample.h"
#include "replay/machine.h"

enum branch_form { BRANCHES_BY_ADDRESS, BRANCHES_BY_SYMBOL, BRANCHES_BY_OFFSET };

void branches_print(struct output *out, const struct sample *sample, const struct scene *scene,
		    enum branch_form form, bool with_binaries);
