/* Takes the place of the decoder where libipt does not exist. A trace is then named as not decoded.
 */
#include "hwtrace/hwtrace.h"
#include "render/hwtrace_text.h"

struct error *hwtrace_attach(UNUSED struct recording *recording, UNUSED const struct itrace *wanted)
{
	return NULL;
}

struct error *trace_packets_dump(struct output *out, UNUSED struct reader *reader,
				 UNUSED const struct record *record, UNUSED u64 offset)
{
	output_text(out, ". ... Intel Processor Trace data: this sear was built without libipt\n");
	return NULL;
}
