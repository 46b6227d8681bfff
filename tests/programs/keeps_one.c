/* A filter for `script --dlfilter`: keeps the samples of the function that --dlarg names. */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *context)
{
	const struct perf_dlfilter_al *place = perf_dlfilter_fns.resolve_ip(context);
	int count;
	char **arguments = perf_dlfilter_fns.args(context, &count);
	unsigned int line = 0;
	unsigned char code = 0;

	(void)data;
	if (count != 1)
		return -1;
	if (!place || !place->sym || strcmp(place->sym, arguments[0]) != 0)
		return 1;
	perf_dlfilter_fns.srcline(context, &line);
	perf_dlfilter_fns.object_code(context, sample->ip, &code, 1);
	printf("%s %s+%u line %u code %x period %llu:", sample->event, place->sym, place->symoff,
	       line, code, sample->period);
	return 0;
}
