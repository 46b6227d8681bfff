/* The way back from a profile to the binaries, for what it does not hold: code, types and lines. */
#pragma once

#include "profile/profile.h"

/* Resolved. NULL if the catalog has let go of the binary, or if another function lies there. */
const struct site *location_site(const struct catalog *catalog, const struct location *location);
/* The same for a location that must lie in this binary. */
const struct site *location_site_in(struct binary *binary, const struct location *location);
/* Of a frame with a typed access, or else NULL. */
struct data_type *frame_data_type(const struct catalog *catalog, const struct frame *frame);
