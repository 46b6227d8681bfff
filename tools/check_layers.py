"""Checks that each layer under src/ includes only itself and the layers before it, and that only
cmd touches what belongs to the whole process."""
import re
import sys
from pathlib import Path

LAYERS = (
    "base perfdata kernel count binary cache disasm rules types replay unwind runtimes hwtrace "
    "capture profile store analysis workloads render export scripting tui cmd"
).split()

ONLY_IN_CMD = {
    "end the process": "exit _exit _Exit quick_exit atexit abort assert err errx fatal",
    "change signals": "signal sigaction sigprocmask pthread_sigmask signalfd raise alarm",
    "change a priority": "nice setpriority sched_setscheduler sched_setparam pthread_setschedparam",
    "change a limit or the heap": "setrlimit prlimit mallopt",
    "print through a global": "printf vprintf puts putchar perror warn warnx stderr STDERR_FILENO",
}
# By file and function.
EXCEPTIONS = {
    # A forked child is another process.
    ("kernel/workload.c", "wait_and_exec"): "_exit signal sigprocmask setrlimit STDERR_FILENO",
    ("workloads/crew.c", "start_member"): "_exit",
    ("kernel/function_tracer.c", "start_restorer"): "_exit",
    # So is the program into which this is loaded.
    ("capture/preload/operators.c", "leave_to_library"): "abort",
    ("tui/scripts_view.c", "*"): "STDERR_FILENO",
    # The mask is the new thread's.
    ("base/workers.c", "thread_start"): "pthread_sigmask",
    # These go to the handler that cmd installs.
    ("base/error.h", "*"): "fatal",
    ("base/error.c", "fatal"): "fatal",
    ("base/memory.c", "out_of_memory"): "fatal",
    ("base/library.c", "library_function"): "fatal",
    ("scripting/python.c", "python_sure"): "fatal",
}
NOT_CODE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)


def policy_faults(path: Path, name: str) -> list[str]:
    found = []
    function = ""
    code = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), path.read_text())
    for number, line in enumerate(code.splitlines(), 1):
        if start := re.match(r"\w.*?(\w+)\((?!\*)", line):
            function = start[1]
        excepted = EXCEPTIONS.get((name, function), EXCEPTIONS.get((name, "*"), "")).split()
        used = re.findall(r"(?<![\w.>])(\w+(?=\()|stderr\b|STDERR_FILENO)", line)
        for deed, words in ONLY_IN_CMD.items():
            for word in set(used) & set(words.split()) - set(excepted):
                found.append(f"{path}:{number}: only cmd may {deed}, as {word} does")
    return found


def faults(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[ch]")):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            found.append(f"{path}: not in a layer; add it to {Path(__file__).name}")
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for header in re.findall(r'^\s*#\s*include\s+"([^"]+)"', path.read_text(), re.M):
            if header.split("/")[0] not in allowed or ".." in header:
                found.append(f"{path}: {layer} may not include {header}")
        if layer != "cmd":
            found += policy_faults(path, str(path.relative_to(source)))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
