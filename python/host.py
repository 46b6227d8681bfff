"""Loads a script that was written for perf, and calls its handlers. sear runs this in process."""
import inspect
import os
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any, NamedTuple, Optional

GO_ON = -1
WANTS_NOTHING, WANTS_FIELDS, WANTS_DICTIONARY = range(3)
COMMON_ARGUMENTS = 8


class Tracepoint(NamedTuple):
    name: str
    fields: list[str]
    handled: bool


script = vars(sys.modules["__main__"])
tracepoints: dict[int, Tracepoint] = {}


def guarded(work: Callable[..., object], *arguments: object) -> int:
    """GO_ON, or the status with which the script has ended."""
    try:
        work(*arguments)
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return (leaving.code or 0) & 0xFF
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __name__:
            frames = frames.tb_next
        sys.stdout.flush()
        traceback.print_exception(type(error), error, frames)
        return 1
    return GO_ON


def call(name: str, *arguments: object) -> int:
    handler = script.get(name)
    return guarded(handler, *arguments) if callable(handler) else GO_ON


def load(path: str) -> None:
    script["__file__"] = path
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), script)
    if script.get("perf_db_export_mode"):
        sys.exit(
            "sear: perf_db_export_mode is not supported. Fill the database from script --json."
        )


def start(words: list[str], ask: Callable[[int], Any], helpers: dict[str, str]) -> int:
    # Scripts add a directory under this one to their path, to find the helpers.
    os.environ.setdefault("PERF_EXEC_PATH", "/usr/lib/perf-core")
    sys.argv, sys.dont_write_bytecode = words, True
    sys.path.insert(0, os.path.dirname(os.path.abspath(words[0])))
    for name, source in helpers.items():
        sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name, "exec"), vars(sys.modules[name]))
    sys.modules["perf_trace_context"].perf_script_context.ask = ask
    status = guarded(load, words[0])
    return call("trace_begin") if status == GO_ON else status


def wanted_itrace() -> bytes:
    context = sys.modules["perf_trace_context"].perf_script_context
    context.has_begun = True
    return os.fsencode(context.itrace)


def takes(handler: Callable[..., object], count: int) -> bool:
    return inspect.isfunction(handler) and handler.__code__.co_argcount == count


def describe(
    index: int, name: str, fields: list[str], names: list[tuple[str, Optional[str], int, str]]
) -> int:
    """Learns of an event, and says what its handler needs. Only a tracepoint has a name."""
    if not name:
        return WANTS_DICTIONARY if "process_event" in script else WANTS_NOTHING
    core = sys.modules["Core"]
    for field, separator, value, text in names:
        if separator is None:
            core.define_symbolic_value(name, field, value, text)
        else:
            core.define_flag_field(name, field, separator)
            core.define_flag_value(name, field, value, text)
    tracepoints[index] = Tracepoint(name, fields, name in script)
    handler = script.get(name, script.get("trace_unhandled"))
    if not handler:
        return WANTS_NOTHING
    with_dictionary = COMMON_ARGUMENTS + len(fields) + 1 if name in script else 4
    return WANTS_DICTIONARY if takes(handler, with_dictionary) else WANTS_FIELDS


def tracepoint(
    index: int,
    cpu: int,
    time: int,
    tid: int,
    comm: str,
    chain: list[object],
    values: list[object],
    dictionary: Optional[dict[str, object]],
) -> int:
    name, fields, handled = tracepoints[index]
    context = sys.modules["perf_trace_context"].perf_script_context
    common = (cpu, *divmod(time, 10**9), tid, comm, chain)
    last = [dictionary] if dictionary else []
    if handled:
        return call(name, name, context, *common, *values, *last)
    keys = [f"common_{key}" for key in ("cpu", "s", "ns", "pid", "comm", "callchain")]
    return call(
        "trace_unhandled", name, context, dict(zip(keys + fields, [*common, *values])), *last
    )


def count(event: str, *numbers: int) -> int:
    name = "stat__" + event.replace(":", "_")
    return call(name if name in script else name.replace("-", "_"), *numbers)
