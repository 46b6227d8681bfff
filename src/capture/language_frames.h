/*
 * Joins the modules of languages (runtimes/) to a recording: it sets their probes, takes in what
 * the probes send, and hands each sample its reading. It works on the pipeline's thread.
 */
#pragma once

#include "capture/probe_settings.h"
#include "capture/stack_mirror.h"
#include "replay/machine.h"

struct language_frames;

/* All must outlive it. */
struct language_frames *language_frames_new(const struct capture_options *options,
					    const struct header *live, struct catalog *catalog,
					    struct probe_settings *settings);
void language_frames_free(struct language_frames *frames);

/* Whether the next function has work to do for these records. Any thread may ask. */
bool language_frames_expect(const struct block *tasks);
/* For each round's task and mapping records as they arrive, so that probes are set early. */
void language_frames_look_ahead(struct language_frames *frames, const struct block *tasks);
/* For every record but samples, in time order. */
void language_frames_follow(struct language_frames *frames, const struct record *record);
/* See runtimes_forget(). */
void language_frames_forget(struct language_frames *frames, const struct machine *machine,
			    const struct pair_map *kept);
/* Whether samples should come sooner. */
bool language_frames_are_in_a_hurry(const struct language_frames *frames);

/* Gives the guide for unwinding a sample. `layout` is what BPF sent with it, or NULL; `without_bpf`
 * says why BPF is not used for the event, or is NULL. If the guide has a `step`, the stack then
 * goes to the second function, which gives the sample's remark. */
struct frame_guide language_frames_begin(struct language_frames *frames,
					 const struct sample *sample, const struct space *space,
					 struct stack_region code,
					 const struct layout_message *layout,
					 const char *without_bpf);
const char *language_frames_weave(struct language_frames *frames, struct unwound *stack);
