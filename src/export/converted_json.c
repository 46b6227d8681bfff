#include "export/converted_json.h"

#include "render/json.h"

struct converter {
	struct json json;
	struct stream *stream;
	frame_vector frames;
	u64 samples;
};

/* Starts a line, for what lies so many levels in. */
static struct json *line(struct converter *converter, size_t depth)
{
	static const char *const gaps[] = { "\n",	"\n\t",	      "\n\t\t",
					    "\n\t\t\t", "\n\t\t\t\t", "\n\t\t\t\t\t" };

	json_gap(&converter->json, gaps[depth]);
	return &converter->json;
}

static void add_text(struct converter *converter, const char *key, enum feature feature)
{
	json_text(line(converter, 2), key,
		  header_text(converter->stream->recording->header, feature) ?: "");
}

static void add_headers(struct converter *converter, const struct header *header)
{
	struct cursor cpus = header->features[FEATURE_NRCPUS],
		      words = header->features[FEATURE_CMDLINE];
	u32 available = cursor_u32(&cpus), online = cursor_u32(&cpus);
	struct tm parts = { 0 };
	char date[32];

	gmtime_r(&header->modified, &parts);
	strftime(date, sizeof(date), "%FT%TZ", &parts);
	json_begin_object(line(converter, 1), "headers");
	json_unsigned(line(converter, 2), "header-version", 1);
	json_text(line(converter, 2), "captured-on", date);
	json_unsigned(line(converter, 2), "data-offset", header->data.offset);
	json_unsigned(line(converter, 2), "data-size", header->data.size);
	json_unsigned(line(converter, 2), "feat-offset", header->data.offset + header->data.size);
	add_text(converter, "hostname", FEATURE_HOSTNAME);
	add_text(converter, "os-release", FEATURE_OSRELEASE);
	add_text(converter, "arch", FEATURE_ARCH);
	add_text(converter, "cpu-desc", FEATURE_CPUDESC);
	add_text(converter, "cpuid", FEATURE_CPUID);
	json_unsigned(line(converter, 2), "nrcpus-online", online);
	json_unsigned(line(converter, 2), "nrcpus-avail", available);
	if (header_has(header, FEATURE_CLOCK_DATA)) {
		struct cursor clock = header->features[FEATURE_CLOCK_DATA];

		cursor_u32(&clock);
		json_unsigned(line(converter, 2), "clockid", cursor_u32(&clock));

		u64 wall = cursor_u64(&clock);
		json_unsigned(line(converter, 2), "clock-time", cursor_u64(&clock));
		json_unsigned(line(converter, 2), "real-time", wall);
	}
	add_text(converter, "perf-version", FEATURE_VERSION);
	json_begin_array(line(converter, 2), "cmdline");
	for (u32 count = cursor_u32(&words); count && words.left; count--)
		json_text(line(converter, 3), NULL, cursor_sized_text(&words));
	json_end_array(line(converter, 2));
	json_end_object(line(converter, 1));
}

static void add_frame(struct converter *converter, const struct named_frame *frame)
{
	AUTO_FREE char *address = format_text("0x%llx", frame->address);

	json_begin_object(line(converter, 4), NULL);
	json_text(line(converter, 5), "ip", address);
	if (frame->function)
		json_text(line(converter, 5), "symbol", frame->function);
	if (frame->function && frame->site)
		json_text(line(converter, 5), "dso", frame->site->binary->name);
	json_end_object(line(converter, 4));
}

static struct error *add_sample(void *context, const struct sample *sample,
				const struct scene *scene)
{
	struct converter *converter = context;

	converter->samples++;
	json_begin_object(line(converter, 2), NULL);
	json_unsigned(line(converter, 3), "timestamp", sample->time);
	json_signed(line(converter, 3), "pid", sample->pid);
	json_signed(line(converter, 3), "tid", sample->tid);
	if (sample->cpu >= 0)
		json_signed(line(converter, 3), "cpu", sample->cpu);
	json_text(line(converter, 3), "comm", scene->comm ?: "");
	stream_stack(converter->stream, sample, scene, false, &converter->frames);
	if (!converter->frames.count) {
		struct named_frame own = symbolize_one(scene, sample->cpumode, sample->ip, 0);

		vector_add(&converter->frames, own);
	}
	json_begin_array(line(converter, 3), "callchain");
	vector_foreach(frame, &converter->frames)
		add_frame(converter, frame);
	json_end_array(line(converter, 3));
	json_end_object(line(converter, 2));
	return converter->json.out->failure ? output_finish(converter->json.out) : NULL;
}

struct error *converted_json_write(struct output *out, struct stream *stream, u64 *samples)
{
	struct converter converter = { { out, .colon = ": " }, stream };

	json_begin_object(&converter.json, NULL);
	json_unsigned(line(&converter, 1), "linux-perf-json-version", 1);
	add_headers(&converter, stream->recording->header);
	json_begin_array(line(&converter, 1), "samples");

	struct error *error = stream_play(stream, (struct sink){ add_sample, NULL, &converter });
	if (!error) {
		json_end_array(line(&converter, 1));
		json_end_object(line(&converter, 0));
		output_char(out, '\n');
	}
	*samples = converter.samples;
	json_free(&converter.json);
	vector_free(&converter.frames);
	return error;
}
