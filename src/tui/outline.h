/*
 * A table as lines that fold: rows, the rows under them in a hierarchy, and their call graphs. A
 * graph is built when the cursor or the window first reaches it, so lines have no numbers.
 *
 * What is unfolded, and where the cursor is, are kept by name, and so outlast the table.
 */
#pragma once

#include "render/report_text.h"

/* A line of a call graph. */
struct twig {
	const struct frame *frame; /* NULL in the flat and folded styles */
	const char *text;
	u64 id;
	u32 depth;
	char sign; /* + or - if it folds, else a blank */
};

struct row_block {
	struct row *row;
	u64 id;
	u64 inherited; /* the latest choice that was made for it along with all below it */
	char sign;
	bool grown;
	VECTOR(struct twig) twigs;
};

/* Line 0 of a block is its row. */
struct place {
	size_t block, line;
};

struct outline {
	struct table *table;
	const struct report_style *style;
	VECTOR(struct row_block) blocks;
	struct place cursor;

	struct pair_map choices; /* by id, and whether it holds below too: twice a serial number,
				    plus one to unfold */
	u64 last_choice, general_choice;
	u64 cursor_row, cursor_twig;
	struct call_tree tree;
	const struct row *tree_row;
	struct arena texts;
};

/* For a new table, or after the style has changed. */
void outline_build(struct outline *outline, struct table *table, const struct report_style *style);
void outline_free(struct outline *outline);

/* Moves a place by so many lines, or as far as it can, and returns how far that was. */
int outline_step(struct outline *outline, struct place *place, int distance);
int outline_move(struct outline *outline, int distance);
/* NULL for a row. */
const struct twig *outline_twig(const struct outline *outline, struct place place);

enum reach { REACH_LINE, REACH_BELOW, REACH_ALL };

/* Folds or unfolds at the cursor. CHOICE_UNSET toggles. False if there is nothing to fold. */
bool outline_fold(struct outline *outline, enum reach reach, enum choice unfold);
