/* Boxes and prompts over the view that is on the screen. */
#pragma once

#include "tui/browser.h"

#define DIALOG_CANCELLED (-1)

/* The number of the chosen item. */
int dialog_menu(struct browser *browser, const char *title, const text_vector *items);
/* Long lines are wrapped, and a long text scrolls. */
void dialog_text(struct browser *browser, const char *title, const char *text);
/* Shows the error, if there is one, and frees it. True if there was none. */
bool dialog_check(struct browser *browser, struct error *error);
/* The notes on trust, or others. */
void dialog_notes(struct browser *browser, const text_vector *notes);
/* What was typed, on the heap, or NULL. */
char *dialog_prompt(struct browser *browser, const char *label, const char *start);
