/*
 * What the kernel supports, apart from what a PMU does. Both refuse with EINVAL, so each feature is
 * tried by itself on a software event. A release number would not do: vendors backport features.
 */
#pragma once

#include "kernel/selector.h"

/* Gives up whatever is optional and unknown to this kernel. False if there was nothing. */
bool abilities_adapt(struct selector *selector);

/* An option or term of the selector that this kernel lacks, with the release that has it; or NULL.
 */
const char *abilities_missing(const struct selector *selector);

/* Whether the kernel directs a generic event to the PMU that the upper half of its config names. */
bool abilities_choose_core(const struct selector *selector);
