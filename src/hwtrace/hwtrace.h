/* Gives a recording the samples of its hardware trace, in time order among its own records. */
#pragma once

#include "hwtrace/synthesis.h"

/*
 * If the recording has such a trace, it gets a decoder, and its header gains the new samples'
 * events. After a pass, its counts have the errors of decoding, and no trace that is undecoded.
 */
FALLIBLE struct error *hwtrace_attach(struct recording *recording, const struct itrace *wanted);
