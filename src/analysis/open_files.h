/*
 * The file behind each descriptor of the traced processes. A name counts only from a moment at
 * which it is known to be right, and until the descriptor is closed: from the call that opened it,
 * if the kernel gave that one's path, or from when we looked it up in procfs.
 */
#pragma once

#include "analysis/system_call.h"

/* A zero-filled one knows nothing, and looks nothing up. */
struct open_files {
	const char *
		procfs; /* if the processes are running, and their calls are timed by clock_now() */
	struct pairing processes;
};

/* Whether it must see the calls of that number. */
bool open_files_need(s64 number);
/* Looks up all of a process's descriptors now. */
void open_files_look(struct open_files *files, s32 pid);
/* For a call that began at `time`. NULL if it is not known. It lasts until the next change. */
const char *open_files_name(struct open_files *files, s32 pid, u64 descriptor, u64 time);
/* At the entry of each call, and again at its exit. */
void open_files_follow(struct open_files *files, s32 pid, const struct system_call *call);
void open_files_fork(struct open_files *files, s32 parent, s32 child, u64 time);
void open_files_exit(struct open_files *files, s32 pid, u64 time);
/* After a loss of calls. */
void open_files_forget(struct open_files *files);
void open_files_free(struct open_files *files);
