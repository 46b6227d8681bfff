"""What a script can ask about the sample that it is being given."""
import linecache as _linecache
import os as _os
from collections.abc import Callable as _Callable
from typing import Any as _Any

_ASK_INSTRUCTION, _ASK_SOURCE, _ASK_RAW = range(3)


class _Context:
    ask: _Callable[[int], _Any]
    itrace = ""
    has_begun = False


perf_script_context = _Context()


def _common_byte(context: _Context, offset: int) -> int:
    raw = context.ask(_ASK_RAW) or b""
    return int(raw[offset]) if offset < len(raw) else -1


def common_flags(context: _Context) -> int:
    return _common_byte(context, 2)


def common_pc(context: _Context) -> int:
    return _common_byte(context, 3)


def common_lock_depth(context: _Context) -> int:
    """No kernel since 2.6.39 has the field."""
    return -1


def perf_sample_insn(context: _Context) -> "bytes | None":
    code: "bytes | None" = context.ask(_ASK_INSTRUCTION)
    return code


def perf_sample_srccode(context: _Context) -> "tuple[str | None, int, str | None]":
    directory, file, line = context.ask(_ASK_SOURCE) or ("", None, 0)
    if not file:
        return None, 0, None
    path = _os.path.join(directory, file)
    text = _linecache.getline(path, line) if _os.path.isfile(path) else ""
    return path, line, text.rstrip("\n") if text else None


def perf_sample_srcline(context: _Context) -> "tuple[str | None, int]":
    return perf_sample_srccode(context)[:2]


def perf_set_itrace_options(context: _Context, options: str) -> int:
    """0, or 1 if it is too late. --itrace on the command line comes first."""
    if context.has_begun:
        return 1
    context.itrace = options
    return 0
