/*
 * Threads that take turns at emptying the rings, once the workload is a crowd.
 *
 * Without BPF each sample takes the room of a whole stack copy, so a ring holds only milliseconds.
 * And beside a hundred busy threads, a thread without privilege that has run for a millisecond must
 * wait for a tenth of a second. So each of these runs briefly and seldom, and when one is late the
 * next is not. They share no lock, since its holder may be the one who waits. Where even that takes
 * more than their share, they have the samples thinned.
 *
 * Now and then the scheduler keeps all of them waiting. For those times the same event is sampled
 * at a low rate too, into spare rings. Its samples count only while the usual ring is full.
 */
#pragma once

#include "capture/pipeline.h"
#include "capture/sample_intake.h"

struct relief;

/* For samples without BPF. NULL if the rings hold enough, or if it is not known how fast they fill.
 * The other functions take NULL. */
struct relief *relief_new(struct sampler *sampler, const struct sample_intake *intake,
			  struct thinning *thinning, const struct pipeline *pipeline);
/* Ends the threads. What they have drained can still be taken. */
void relief_stop(struct relief *relief);
void relief_free(struct relief *relief);

/* As the sampling is. */
void relief_enable(struct relief *relief, bool enable);
/* How many of the samples that the kernel has lost the spare ones stand for. */
u64 relief_made_up_for(const struct relief *relief);

/* Starts the turns if these records, or the machine's load, show a crowd. */
void relief_see_tasks(struct relief *relief, const struct block *tasks);
/* From then on, the rings are left to the next function. */
bool relief_has_begun(const struct relief *relief);
/* Drains the rings, and gives all that has been drained, piece by piece, for `take` to empty. */
void relief_collect(struct relief *relief, void (*take)(void *context, struct output *records),
		    void *context);
