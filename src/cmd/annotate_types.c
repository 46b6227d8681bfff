#include "cmd/annotate_types.h"

#include "base/text.h"
#include "profile/trust.h"
#include "render/type_text.h"

struct offered_type {
	size_t event;
	struct binary *binary;
	struct data_type *type;
};

struct offer {
	VECTOR(struct offered_type) types;
	text_vector labels;
};

/* "node" stands for "struct node" too. */
static bool is_named(const struct data_type *type, const char *name)
{
	const char *bare = type->kind == TYPE_RECORD || type->kind == TYPE_UNION ?
				   strchr(type->name, ' ') :
				   NULL;

	return !*name || text_equal(type->name, name) || (bare && text_equal(bare + 1, name));
}

/* Lists the types that are asked for, and prints them if there is an output. */
static void go_through(struct browser *browser, const struct type_request *request,
		       struct offer *offer, struct output *out)
{
	for (browser->event = 0; browser->event < browser->events.count; browser->event++) {
		SCOPED(selection_free) struct selection selection = { 0 };
		SCOPED(hot_types_free) hot_type_vector types = { 0 };

		browser_select(browser, &selection);
		selection_types(&selection, browser->catalog, &types);
		if (out && request->statistics)
			type_print_statistics(out, &selection);
		vector_foreach(type, &types) {
			double percent = percent_of(
				type->period,
				weights_sum(selection.totals, selection.events.count).period);

			if (!request->name || !is_named(type->type, request->name) ||
			    percent < browser->style.least_percent)
				continue;
			vector_add(
				&offer->types,
				(struct offered_type){ browser->event, type->binary, type->type });
			vector_add(&offer->labels,
				   format_text("%6.2f%%  %s", percent, type->type->name));
			if (out)
				type_print(out, type, &selection, &browser->annotation_style);
		}
	}
}

static struct error *show_offer(struct browser *browser, const struct type_request *request,
				struct offer *offer, struct output *out)
{
	struct notices *notices = browser->catalog->settings.host.notices;
	bool browses = request->browses;

	go_through(browser, request, offer, NULL);
	if (!offer->types.count && !request->statistics)
		return error_new("no sample touches %s%s. `sear annotate --type-stat` says how "
				 "many have a type, and `sear report -s type` lists those.",
				 *request->name ? "the type " : "a known type", request->name);
	if (browses)
		TRY(open_browser(browser, notices, request->screen, &browses));
	for (int chosen = 0; browses && offer->types.count && chosen != DIALOG_CANCELLED;) {
		browser->event = offer->types.items[chosen].event;
		if (view_type(browser, offer->types.items[chosen].binary,
			      offer->types.items[chosen].type) ||
		    offer->types.count == 1 || browser->quitting)
			break;
		terminal_clear(&browser->terminal);
		chosen = dialog_menu(browser, "Types", &offer->labels);
	}
	if (browses)
		return NULL;
	go_through(browser, request, offer, out);
	output_flush(out);
	if (!request->quiet) {
		trust_tell(notices, &browser->profile->notes);
		trust_tell(notices, &browser->profile->warnings);
	}
	return NULL;
}

struct error *show_types(struct browser *browser, const struct type_request *request,
			 struct output *out)
{
	struct offer offer = { 0 };
	struct error *error = show_offer(browser, request, &offer, out);

	vector_free(&offer.types);
	text_vector_free(&offer.labels);
	return error;
}
