/* The flow of control in a compiled method, from one point that has a scope to the next. */
#pragma once

#include "runtimes/hotspot_blobs.h"

/* Adds the scopes of the points that come last before an instruction and first after it, with 0 for
 * the method's start or end. If the instruction is in a loop, it adds only the scope of that. False
 * if it is in a loop that the compiler has left without a scope. */
bool jvm_scopes_around(struct jvm *jvm, struct jvm_blob *blob, u64 address, u32_vector *scopes);
