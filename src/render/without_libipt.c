/* Takes the place of the decoder where libipt does not exist. A trace is then named as not decoded.
 */
#include "hwtrace/decoding.h"
#include "render/hwtrace_text.h"

static bool find_pmu(UNUSED const struct aux_index *aux, u32 *type)
{
	*type = 0;
	return false;
}

const struct trace_decoder pt_decoder = { .find_pmu = find_pmu };

struct error *pt_dump(struct output *out, UNUSED struct cursor trace)
{
	output_text(out, ". ... Intel Processor Trace data: this sear was built without libipt\n");
	return NULL;
}
