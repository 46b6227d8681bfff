/*
 * Gives a sample that falls into a probe of --span the address that it has in the program.
 *
 * On x86 a probe is a trap, which leaves the program counter one byte on. The kernel then runs the
 * instruction that the trap has replaced in a page of its own, which has no names and no tables.
 */
#pragma once

#include "capture/options.h"
#include "perfdata/sample.h"
#include "replay/machine.h"

struct probed_code;

/* NULL without --span, and on other architectures. */
struct probed_code *probed_code_new(const struct capture_options *options);
void probed_code_free(struct probed_code *code);
void probed_code_follow(struct probed_code *code, const struct record *record);
/* For each sample, before it is unwound. It changes the sample and its record. */
void probed_code_mend(struct probed_code *code, struct sample *sample, const struct scene *scene);
