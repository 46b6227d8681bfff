#include "kernel/selector.h"

#include "base/text.h"

/* A record's size has 16 bits, and the copy must be a whole number of words. */
#define MAX_COPY_SIZE 65528

struct error *stack_choice_parse(const char *text, struct stack_choice *choice)
{
	AUTO_FREE char *copy = copy_text(text);
	char *size_text = copy;
	const char *method = strsep(&size_text, ",");
	u64 size = 0;

	if (size_text && (!text_to_u64(size_text, 0, &size) || !size || size > MAX_COPY_SIZE))
		return error_usage("the size in '%s' must be a number from 1 to %d", text,
				   MAX_COPY_SIZE);
	if (!strcasecmp(method, "fp")) {
		choice->method = STACKS_FRAME_POINTER;
		choice->max_depth = (u16)size ?: choice->max_depth;
	} else if (!strcasecmp(method, "dwarf") || !strcasecmp(method, "unwind")) {
		choice->method = strcasecmp(method, "dwarf") ? STACKS_UNWIND : STACKS_COPY;
		choice->copy_size = size ? (u32)ROUND_UP(size, 8) : choice->copy_size;
	} else if (!strcasecmp(method, "no")) {
		choice->method = STACKS_NONE;
	} else {
		return error_usage(
			"the call-graph method '%s' is not supported: use unwind, fp, dwarf or no",
			method);
	}
	return NULL;
}

void selectors_free(selector_vector *selectors)
{
	vector_foreach(selector, selectors) {
		free(selector->name);
		free(selector->group_name);
		free(selector->unit);
		vector_free(&selector->cpus);
	}
	vector_free(selectors);
}

static void choose_level(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (!selector->levels_given)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	selector->levels_given = true;
	attr->exclude_user &= letter != 'u';
	attr->exclude_kernel &= letter != 'k';
	attr->exclude_hv &= letter != 'h';
}

static void choose_guest(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (!selector->guest_given)
		attr->exclude_host = attr->exclude_guest = 1;
	selector->guest_given = true;
	attr->exclude_host &= letter != 'H';
	attr->exclude_guest &= letter != 'G';
}

static bool apply_letter(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (strchr("up", letter) && !selector->guest_given)
		attr->exclude_guest = 1;
	if (strchr("ukh", letter))
		choose_level(selector, letter);
	else if (strchr("GH", letter))
		choose_guest(selector, letter);
	else if (letter == 'p' && attr->precise_ip < 3)
		attr->precise_ip++;
	else if (!strchr("IDePSW", letter))
		return false;
	attr->exclude_idle |= letter == 'I';
	attr->pinned |= letter == 'D';
	attr->exclusive |= letter == 'e';
	selector->most_precise |= letter == 'P';
	selector->read_on_sample |= letter == 'S';
	selector->weak_group |= letter == 'W';
	return true;
}

const char *selector_modify(struct selector *selector, const char *letters, size_t count,
			    bool for_group)
{
	/* As in perf, guests are left out by default, but only by u and p once there are modifiers.
	 */
	if (count && !for_group)
		selector->attr.exclude_guest = 0;
	for (size_t i = 0; i < count; i++)
		if (!apply_letter(selector, letters[i]))
			return letters + i;
	return NULL;
}

void selector_keep_to_user(struct selector *selector)
{
	AUTO_FREE char *old = selector->name;
	const char *slash = strrchr(old, '/'), *colon = strrchr(old, ':');
	bool has_place = slash || (colon && selector->attr.type != PERF_TYPE_TRACEPOINT &&
				   selector->attr.type != PERF_TYPE_BREAKPOINT);

	selector->name = format_text("%s%su", old, has_place ? "" : ":");
	selector->attr.exclude_kernel = selector->attr.exclude_hv = 1;
}
