/* The sort keys for a thread's state and what it waits for, and for what tracepoints say. */
#include "base/text.h"
#include "profile/key_parts.h"

NUMBER_KEY(state, it->context->detail.state)

KEY_TEXT(state)
{
	output_text(out, state_names[subject->context->detail.state]);
}

TEXT_KEY(lock, it->context->lock, "[none]")
TEXT_KEY(waker,
	 it->context->waker				    ?:
		 it->context->detail.state == STATE_BLOCKED ? "[not seen]" :
							      NULL,
	 "[none]")

static struct cursor raw_of(const struct tracepoint_payload *payload)
{
	return cursor_over(payload->bytes, payload->size, false);
}

TEXT_KEY(trace, it->context->detail.trace ? it->context->detail.trace->text : NULL, "N/A")

const struct sort_key tracepoint_keys[] = {
	{ "state", "State", KEY_FUNCTIONS(state), NEED_STATES },
	{ "lock", "Lock", KEY_FUNCTIONS(lock), NEED_WAIT_CAUSES },
	{ "waker", "Waker", KEY_FUNCTIONS(waker), NEED_WAIT_CAUSES },
	{ "trace", "Trace output", KEY_FUNCTIONS(trace), NEED_TRACEPOINTS, .ragged = true },
	{ 0 },
};

const struct tracepoint_field *field_named(const struct tracepoint *tracepoint, const char *name)
{
	const char *dot = strrchr(name, '.');
	AUTO_FREE char *whole =
		dot ? format_text("%s:%s.", tracepoint->system, tracepoint->name) : NULL;

	if (dot && !text_starts(name, whole) && !text_starts(name, strchr(whole, ':') + 1))
		return NULL;
	return tracepoint_field(tracepoint, dot ? dot + 1 : name);
}

struct value {
	const struct tracepoint_field *field; /* NULL if the subject's event has none such */
	struct cursor raw, bytes;
};

static struct value value_of(const struct sort_key *key, const struct subject *subject)
{
	const struct tracepoint_payload *payload = subject->context->detail.trace;
	const struct tracepoint_field *field =
		payload ? field_named(payload->format, key->name) : NULL;

	return field ? (struct value){ field, raw_of(payload),
				       tracepoint_field_bytes(field, raw_of(payload)) } :
		       (struct value){ 0 };
}

u64 field_identity(const struct sort_key *key, const struct subject *subject)
{
	struct value value = value_of(key, subject);

	return value.bytes.left ? hash_bytes(value.bytes.at, value.bytes.left, 0) : 0;
}

int field_compare(const struct sort_key *key, const struct subject *left,
		  const struct subject *right)
{
	struct value a = value_of(key, left), b = value_of(key, right);

	if (!a.bytes.left || !b.bytes.left)
		return COMPARE(a.bytes.left, b.bytes.left);
	if (!a.field->is_array && !b.field->is_array)
		return COMPARE(tracepoint_field_number(a.field, a.raw),
			       tracepoint_field_number(b.field, b.raw));
	return memcmp(a.bytes.at, b.bytes.at, MIN(a.bytes.left, b.bytes.left)) ?:
		       COMPARE(a.bytes.left, b.bytes.left);
}

void field_text(const struct sort_key *key, struct output *out, const struct subject *subject)
{
	struct value value = value_of(key, subject);

	if (value.field)
		tracepoint_field_pick(out, subject->context->detail.trace->text, value.field,
				      value.raw);
	else
		output_text(out, "N/A");
}
