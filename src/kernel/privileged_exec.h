/*
 * A set-user-ID program, or one with capabilities, does not get them if it starts under ptrace. So
 * such a program is started once more, after we have left and before it has run an instruction.
 */
#pragma once

#include "kernel/host.h"

/* For a process that is stopped in its exec, and is detached next. False if the program may lack
 * its privileges all the same, because we cannot look into it. */
bool privileged_exec_repeat(const struct host *host, int pid);
