#include "cmd/lacking.h"

#define LACK(letter, name, advice)                             \
	{                                                      \
		OPTION_LACKING, letter, name, .help = (advice) \
	}

#define MET(kind, name, value_name, why)                                 \
	{                                                                \
		OPTION_##kind, 0, name, 0, value_name, "as always: " why \
	}

#define PATIENCE_OPTION                          \
	MET(MET_VALUE, "proc-map-timeout", "MS", \
	    "the mappings of running processes are read in full")
#define CENSUS_OPTIONS                                                \
	PATIENCE_OPTION, MET(MET_VALUE, "num-thread-synthesize", "N", \
			     "sear chooses the threads that read those")
#define NO_BPF "Use a tracepoint with --filter, or `sear probe`."
#define OWN_DISASSEMBLER "sear disassembles by itself; -M chooses the syntax."
#define NO_INPUT_OUTPUT "Use `sear trace -e read,write`, or record with --wall."
#define NO_GUESTS "Run sear in the guest."
#define NOT_LIVE "Use `sear record` with this option, and then `sear report`."
#define VIA_RECORDING "Give it to `sear trace record`, and then use `sear trace -i`."
#define VIA_SCRIPT "Give it to `sear script`, on a recording of `raw_syscalls:*`."
#define LIVE_ADVICE "Give that to `sear lock record`, and then use `sear lock contention`."
#define CALL_STACKS "Record `raw_syscalls:*` with -g, and then use `sear script`."

const struct option record_lacks[] = {
	LACK(0, "affinity", "Run sear under taskset."),
	MET(MET_ATTACHED, "aio", "N", "the file is written by a thread of its own"),
	LACK(0, "aux-sample", "Use --snapshot."),
	LACK(0, "clang-opt", NO_BPF),
	LACK(0, "clang-path", NO_BPF),
	MET(MET_VALUE, "mmap-flush", "SIZE", "records are written in large pieces"),
	CENSUS_OPTIONS,
	MET(MET, "tail-synthesize", NULL, "every name and mapping is kept, with --overwrite too"),
	MET(MET_ATTACHED, "threads", "SPEC", "several threads share the work; they write one file"),
	LACK(0, "vmlinux", "Give it to `sear report` with -k."),
	{ 0 },
};

const struct option stat_lacks[] = {
	LACK(0, "iostat", "Count the uncore's events with -a -e."),
	LACK(0, "percore-show-thread", "Use --per-core."),
	LACK(0, "smi-cost", "Use -e msr/smi/,msr/aperf/,cycles."),
	LACK('T', "transaction", "Use -e cpu/tx-start/,cpu/cycles-t/,cycles."),
	{ 0 },
};

const struct option report_lacks[] = {
	MET(MET, "disable-order", NULL, "a report does not sort the samples"),
	LACK(0, "gtk", "Use `sear export -o report.html`."),
	LACK(0, "objdump", OWN_DISASSEMBLER),
	LACK(0, "pretty", "Use `sear stat --per-thread`."),
	LACK(0, "samples", "Press r in the browser, or use `sear script -S FUNCTION`."),
	LACK(0, "show-ref-call-graph", "Record stacks for each event that needs them."),
	LACK('T', "threads", "Use -s tid, or `sear stat --per-thread`."),
	{ 0 },
};

const struct option annotate_lacks[] = {
	LACK(0, "gtk", "Use `sear export -o report.html`."),
	LACK(0, "objdump", OWN_DISASSEMBLER),
	{ 0 },
};

const struct option diff_lacks[] = {
	LACK(0, "cycles-hist", "Use --stats for the spread of each function's cost."),
	LACK(0, "stream", "Use -O diff.html for a flame graph of the change."),
	{ 0 },
};

const struct option script_lacks[] = {
	LACK('a', "all-cpus", "Record with `sear record -a` first."),
	LACK(0, "guest-code", NO_GUESTS),
	LACK(0, "guestkallsyms", NO_GUESTS),
	LACK(0, "guestmodules", NO_GUESTS),
	LACK(0, "guestmount", NO_GUESTS),
	LACK(0, "guestvmlinux", NO_GUESTS),
	LACK(0, "max-blocks", "Use -F +brstacksym, or `sear annotate`."),
	LACK(0, "xed", "Use --insn-trace=disasm, or -F +disasm."),
	{ 0 },
};

const struct option top_lacks[] = {
	LACK(0, "all-cgroups", "Choose cgroups with -G."),
	LACK('b', "branch-any", NOT_LIVE),
	LACK('j', "branch-filter", NOT_LIVE),
	LACK('D', "dump-symtab", "Use nm."),
	LACK(0, "force", "Leave it out: top reads no recording."),
	LACK(0, "namespaces", NOT_LIVE),
	LACK(0, "objdump", OWN_DISASSEMBLER),
	LACK(0, "overwrite", "Use -z to show only the latest samples."),
	CENSUS_OPTIONS,
	LACK(0, "raw-trace", "Use `sear record`, and then `sear report --raw-trace`."),
	LACK(0, "show-on-off-events", "Use `sear record`, and give it to `sear report`."),
	LACK(0, "stitch-lbr", "Use -g, which gives whole stacks."),
	LACK(0, "switch-off", "Use `sear record`, and give it to `sear report`."),
	LACK(0, "switch-on", "Use `sear record`, and give it to `sear report`."),
	{ 0 },
};

const struct option inject_lacks[] = {
	LACK(0, "guest-data", NO_GUESTS),
	LACK(0, "guestmount", NO_GUESTS),
	LACK(0, "known-build-ids",
	     "Add the binaries with `sear buildid-cache -a`, or give their root with --symfs."),
	LACK('s', "sched-stat", "Record with --wall or --off-cpu."),
	LACK(0, "vm-time-correlation", NO_GUESTS),
	{ 0 },
};

const struct option trace_lacks[] = {
	LACK('a', "all-cpus", VIA_RECORDING),
	LACK('G', "cgroup", VIA_RECORDING),
	MET(MET, "comm", NULL, "each line has the thread's name"),
	LACK('C', "cpu", VIA_RECORDING),
	LACK('D', "delay", VIA_RECORDING),
	LACK(0, "errno-summary", "List the calls that fail with --failure."),
	LACK(0, "expr", "Use -e."),
	LACK(0, "filter", "Choose calls with -e."),
	LACK(0, "filter-pids", "Choose the processes that you want with -p."),
	LACK(0, "kernel-syscall-graph", CALL_STACKS),
	LACK(0, "libtraceevent_print", "Record `syscalls:*`, and then use `sear script`."),
	LACK(0, "map-dump", "Use bpftool."),
	LACK(0, "max-events", "Write to a file with -o, and use head."),
	LACK(0, "max-stack", CALL_STACKS),
	LACK(0, "min-stack", CALL_STACKS),
	LACK('F', "pf", "Use `sear record -e page-faults -c 1 -d`, and then `sear script`."),
	LACK(0, "print-sample", "Record `raw_syscalls:*`, and then use `sear script -D`."),
	PATIENCE_OPTION,
	LACK(0, "sched", "Use `sear sched`."),
	LACK(0, "show-on-off-events", VIA_SCRIPT),
	MET(MET, "sort-events", NULL, "the calls are put in time order"),
	LACK(0, "switch-off", VIA_SCRIPT),
	LACK(0, "switch-on", VIA_SCRIPT),
	MET(MET, "syscalls", NULL, "system calls are shown"),
	LACK(0, "tool_stats", "Use `sear report --stats` on a recording."),
	LACK('u', "uid", VIA_RECORDING),
	LACK('v', "verbose", "Leave it out."),
	{ 0 },
};

const struct option contention_lacks[] = {
	LACK('a', "all-cpus", LIVE_ADVICE),
	LACK('b', "use-bpf", "Use `sear lock record`, and then `sear lock contention`."),
	LACK('C', "cpu", LIVE_ADVICE),
	MET(MET_VALUE, "map-nr-entries", "N", "there is room for every lock"),
	LACK('p', "pid", LIVE_ADVICE),
	LACK(0, "tid", LIVE_ADVICE),
	{ 0 },
};

const struct option c2c_lacks[] = {
	LACK('g', "call-graph", "Use `sear mem report -g -s dcacheline,sym`."),
	LACK(0, "stitch-lbr", "Give it to `sear mem report`."),
	MET(MET, "stdio", NULL, "the report is text"),
	{ 0 },
};

const struct option convert_lacks[] = {
	LACK(0, "all", "Use `sear script --show-task-events --show-mmap-events`."),
	LACK(0, "to-ctf", "Use --to-json."),
	LACK(0, "tod", "Use `sear script -F +tod`."),
	{ 0 },
};

const struct option timechart_lacks[] = {
	LACK(0, "io-merge-dist", NO_INPUT_OUTPUT),
	LACK(0, "io-min-time", NO_INPUT_OUTPUT),
	LACK('I', "io-only", NO_INPUT_OUTPUT),
	LACK(0, "io-skip-eagain", NO_INPUT_OUTPUT),
	LACK(0, "symfs", "Leave it out: the chart has no functions."),
	LACK('t', "topology", "Leave it out: the CPUs are in the order of their numbers."),
	{ 0 },
};
