/* The views. Each returns when the user leaves it. */
#pragma once

#include "tui/dialog.h"

void view_report(struct browser *browser);
void view_flame(struct browser *browser);
/* The callers and callees of a frame's function. */
void view_neighbours(struct browser *browser, const struct frame *frame);
/* True if it was left with q, and not by going back. */
bool view_annotation_at(struct browser *browser, const struct location *location);
/* The same for the layout of a type. */
bool view_type(struct browser *browser, struct binary *binary, struct data_type *type);
/* The same for a frame, or the reason why it has no code to show. */
void view_annotation_of(struct browser *browser, const struct frame *frame);
/* The menu of scripts, and what the chosen one prints. `function` may be NULL. */
void view_scripts(struct browser *browser, const char *function);
