"""Times, running statistics and names of numbers, for scripts."""
import errno
import importlib as _importlib
import os
from functools import cache as _cache
from typing import Any as _Any

FUTEX_WAIT, FUTEX_WAKE, FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 0, 1, 128, 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)
NSECS_PER_SEC = 10**9


def avg(total: float, n: int) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return secs * NSECS_PER_SEC + nsecs


def nsecs_secs(nsecs: int) -> int:
    return nsecs // NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> str:
    return f"{nsecs_secs(nsecs):5}.{nsecs_nsecs(nsecs):09}"


def add_stats(stats: dict[_Any, tuple[float, float, float, int]], key: _Any, value: float) -> None:
    """Keeps the least, the greatest, the mean and the count of a key's values."""
    least, most, mean, count = stats.get(key, (value, value, value, 0))
    mean += (value - mean) / (count + 1)
    stats[key] = (min(least, value), max(most, value), mean, count + 1)


def clear_term() -> None:
    print("\x1b[H\x1b[2J")


@_cache
def syscall_name(id: int) -> str:
    """By the package python3-audit, as in perf. Without it, the number."""
    try:
        audit = _importlib.import_module("audit")
        return str(
            audit.audit_syscall_to_name(id, audit.audit_name_to_machine(os.uname()[4])) or id
        )
    except ImportError:
        return str(id)


def strerror(nr: int) -> str:
    return errno.errorcode.get(abs(nr), f"Unknown {nr} errno")
