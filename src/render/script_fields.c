#include "render/script_fields.h"

#include "base/text.h"
#include "perfdata/hwtrace_format.h"

#define CODE_FIELDS (BIT(FIELD_IP) | BIT(FIELD_SYM) | BIT(FIELD_SYMOFF) | BIT(FIELD_DSO))
#define MEMORY_FIELDS                                                                     \
	(BIT(FIELD_ADDR) | BIT(FIELD_DATA_SRC) | BIT(FIELD_WEIGHT) | BIT(FIELD_INS_LAT) | \
	 BIT(FIELD_PHYS_ADDR) | BIT(FIELD_DATA_PAGE_SIZE) | BIT(FIELD_CODE_PAGE_SIZE))

static const struct {
	const char *name;
	u64 needs; /* one of these sample fields */
	const char *remedy;
} fields[FIELD_COUNT] = {
	[FIELD_COMM] = { "comm" },
	[FIELD_PID] = { "pid", PERF_SAMPLE_TID },
	[FIELD_TID] = { "tid", PERF_SAMPLE_TID },
	[FIELD_CPU] = { "cpu", PERF_SAMPLE_CPU, "--sample-cpu" },
	[FIELD_MISC] = { "misc" },
	[FIELD_TOD] = { "tod", PERF_SAMPLE_TIME, "-T" },
	[FIELD_TIME] = { "time", PERF_SAMPLE_TIME, "-T" },
	[FIELD_PERIOD] = { "period" },
	[FIELD_EVENT] = { "event" },
	[FIELD_FLAGS] = { "flags" },
	[FIELD_CALLINDENT] = { "callindent" },
	[FIELD_TRACE] = { "trace" },
	[FIELD_SYNTH] = { "synth" },
	[FIELD_ADDR] = { "addr", PERF_SAMPLE_ADDR, "-d" },
	[FIELD_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC, "-d" },
	[FIELD_WEIGHT] = { "weight", PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	[FIELD_INS_LAT] = { "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[FIELD_IP] = { "ip", PERF_SAMPLE_IP },
	[FIELD_SYM] = { "sym" },
	[FIELD_SYMOFF] = { "symoff" },
	[FIELD_DSO] = { "dso" },
	[FIELD_SRCLINE] = { "srcline" },
	[FIELD_IREGS] = { "iregs", PERF_SAMPLE_REGS_INTR },
	[FIELD_UREGS] = { "uregs", PERF_SAMPLE_REGS_USER, "--call-graph dwarf" },
	[FIELD_BRSTACK] = { "brstack", PERF_SAMPLE_BRANCH_STACK, "-b" },
	[FIELD_BRSTACKSYM] = { "brstacksym", PERF_SAMPLE_BRANCH_STACK, "-b" },
	[FIELD_BRSTACKOFF] = { "brstackoff", PERF_SAMPLE_BRANCH_STACK, "-b" },
	[FIELD_INSNLEN] = { "insnlen", PERF_SAMPLE_IP },
	[FIELD_INSN] = { "insn", PERF_SAMPLE_IP },
	[FIELD_DISASM] = { "disasm", PERF_SAMPLE_IP },
	[FIELD_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	[FIELD_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE,
				   "--data-page-size" },
	[FIELD_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE,
				   "--code-page-size" },
};

static struct error *find_field(const char *name, u64 *bit)
{
	AUTO_OUTPUT struct output names = { 0 };

	for (u32 field = 0; field < FIELD_COUNT; field++) {
		*bit = BIT(field);
		if (!fields[field].name)
			continue;
		if (!strcasecmp(fields[field].name, name))
			return NULL;
		output_printf(&names, " %s", fields[field].name);
	}
	return error_usage("the field '%s' is not supported. These are:%s", name,
			   output_string(&names));
}

static struct error *take_type(const char **text, u32 *first, u32 *last)
{
	static const char *const names[PERF_TYPE_MAX] = { "hw:",    "sw:",  "trace:",
							  "cache:", "raw:", "break:" };

	*first = 0;
	*last = PERF_TYPE_MAX;
	if (!strchr(*text, ':'))
		return NULL;
	for (u32 type = 0; type < PERF_TYPE_MAX; type++) {
		if (text_starts(*text, names[type])) {
			*text += strlen(names[type]);
			*first = *last = type;
			return NULL;
		}
	}
	return error_usage("the type of event in '%s' is not supported: use hw, sw, trace, cache, "
			   "raw or break",
			   *text);
}

struct error *field_choice_parse(struct field_choice *choice, const char *text)
{
	SCOPED(text_vector_free) text_vector words = { 0 };
	u64 plain = 0, added = 0, removed = 0, bit;
	u32 first, last;

	TRY(take_type(&text, &first, &last));
	text_split(text, ",", &words);
	vector_foreach(word, &words) {
		u64 *set = **word == '+' ? &added : **word == '-' ? &removed : &plain;

		TRY(find_field(*word + (set != &plain), &bit));
		*set |= bit;
	}
	if (plain && (added || removed))
		return error_usage("-F takes either a whole list of fields, or changes with + and "
				   "-, but not both at once");
	if (!words.count && first != last)
		return error_usage("the list of fields is empty");
	for (u32 type = first; type <= last; type++) {
		__auto_type own = &choice->types[type];

		if (!added && !removed)
			*own = (__typeof__(*own)){ .replaced = true };
		own->added = (own->added | plain | added) & ~removed;
		own->removed = (own->removed | removed) & ~added;
	}
	return NULL;
}

static u64 usual_fields(const struct script_options *options, const struct perf_event_attr *attr)
{
	u64 usual = BIT(FIELD_COMM) | BIT(FIELD_TID) | BIT(FIELD_CPU) | BIT(FIELD_TIME) |
		    BIT(FIELD_EVENT);

	if (attr->type == PERF_TYPE_TRACEPOINT)
		return usual | BIT(FIELD_TRACE) |
		       (attr_has_stacks(attr) && !options->hide_stacks ? CODE_FIELDS : 0);
	if (attr->type == EVENT_TYPE_PACKET)
		return usual | BIT(FIELD_SYNTH) | CODE_FIELDS;
	return usual | BIT(FIELD_PERIOD) | CODE_FIELDS |
	       (attr->type == PERF_TYPE_RAW ? MEMORY_FIELDS : 0);
}

u64 fields_chosen(const struct script_options *options, const struct perf_event_attr *attr)
{
	__auto_type choice = &options->fields.types[MIN(attr->type, PERF_TYPE_MAX)];

	return ((choice->replaced ? 0 : usual_fields(options, attr)) | choice->added) &
	       ~choice->removed;
}

/* A branch shows its target unless the fields have been chosen without it. */
static u64 with_target(const struct script_options *options, const struct perf_event_attr *attr,
		       u64 chosen)
{
	__auto_type choice = &options->fields.types[attr->type];
	bool usual = !choice->replaced && !((choice->added | choice->removed) & ~BIT(FIELD_FLAGS));

	return usual || chosen & BIT(FIELD_ADDR) ? (chosen & ~BIT(FIELD_ADDR)) | BIT(FIELD_TARGET) :
						   chosen;
}

u64 fields_for_event(const struct script_options *options, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	u64 chosen = fields_chosen(options, attr);

	for (u32 field = 0; field < FIELD_COUNT; field++)
		if (fields[field].needs && !(attr->sample_type & fields[field].needs))
			chosen &= ~BIT(field);
	/* Of the forms of the branch stack, perf prints only the first. */
	chosen &= chosen & BIT(FIELD_BRSTACK) ? ~(BIT(FIELD_BRSTACKSYM) | BIT(FIELD_BRSTACKOFF)) :
		  chosen & BIT(FIELD_BRSTACKSYM) ? ~BIT(FIELD_BRSTACKOFF) :
						   ~0ULL;
	if (attr->type != EVENT_TYPE_PACKET || !(attr->sample_type & PERF_SAMPLE_RAW))
		chosen &= ~BIT(FIELD_SYNTH);
	if (attr_is_branch_trace(attr) && attr->sample_type & PERF_SAMPLE_ADDR)
		chosen = with_target(options, attr, chosen);
	else
		chosen &= ~BIT(FIELD_CALLINDENT);
	return attr->type == PERF_TYPE_TRACEPOINT ? chosen : chosen & ~BIT(FIELD_TRACE);
}

struct error *fields_check(const struct script_options *options, const struct header *header)
{
	u64 asked = 0, printed = 0;

	vector_foreach(event, &header->events) {
		asked |= options->fields.types[MIN((*event)->attr.type, PERF_TYPE_MAX)].added;
		printed |= fields_for_event(options, *event);
		printed |= printed & BIT(FIELD_TARGET) ? BIT(FIELD_ADDR) : 0;
		if (printed & (BIT(FIELD_BRSTACK) | BIT(FIELD_BRSTACKSYM)))
			printed |= BIT(FIELD_BRSTACKSYM) | BIT(FIELD_BRSTACKOFF);
	}
	for (u32 field = 0; field < FIELD_COUNT; field++) {
		if (!(asked & ~printed & BIT(field)) || !fields[field].needs)
			continue;
		struct error *error = error_new("the samples in %s do not have the field '%s'",
						header->path, fields[field].name);
		return fields[field].remedy ?
			       error_advise(error, "Record with %s, or leave it out of -F.",
					    fields[field].remedy) :
			       error_advise(error, "Leave it out of -F.");
	}
	if (printed & BIT(FIELD_TOD) && !header_has(header, FEATURE_CLOCK_DATA))
		return error_new("%s cannot give the field 'tod', as it has no reference time. "
				 "Record with -k monotonic.",
				 header->path);
	return NULL;
}
