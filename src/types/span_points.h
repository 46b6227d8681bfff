/*
 * Where the calls of a function begin and end. Its returns are probed one by one: the kernel's
 * return probe would overwrite return addresses, which stops unwinders and breaks exceptions.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "binary/binary.h"
#include "kernel/selector.h"

struct span_point {
	enum span_role role;
	u64 offset; /* in the file */
	u64 semaphore; /* the offset of a USDT probe's, or 0 */
};

typedef VECTOR(struct span_point) span_point_vector;

/* For all functions of that name, raw or as reports show it. It adds none if there are none, and
 * offers the other names to the suggestion. */
FALLIBLE struct error *span_points_of_function(struct binary *binary, struct suggestion *name,
					       span_point_vector *points);
/* For the USDT probe PROVIDER:NAME. */
void span_points_of_mark(struct binary *binary, struct suggestion *name, enum span_role role,
			 struct arena *names, span_point_vector *points);
