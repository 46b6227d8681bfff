/* Reads the parts of a recording that lie outside its records. */
#pragma once

#include "perfdata/header.h"
#include "perfdata/input.h"

/* How a recording falls short of whole. */
enum shortfall {
	RECORDING_WHOLE,
	RECORDING_UNFINISHED, /* its recorder never closed it */
	RECORDING_CUT_IN_FEATURES,
	RECORDING_CUT_IN_RECORDS,
};

/* With `seekable`, or where the format needs it, a pipe is first copied to a scratch file. */
FALLIBLE struct error *header_read(struct input *input, bool seekable, struct header *header,
				   enum shortfall *shortfall);
