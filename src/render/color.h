/* The colours that perf gives to percentages. */
#pragma once

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define COLOR_END "\033[m"

/* What starts the colour, or NULL for none. */
static inline const char *percent_color(double percent)
{
	return percent >= HOT_PERCENT ? "\033[31m" : percent >= WARM_PERCENT ? "\033[32m" : NULL;
}
