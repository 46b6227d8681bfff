"""Times a browser from a key to the first bytes of its answer, through a pseudo-terminal."""
import os
import pty
import select
import subprocess
import time

DOWN, PAGE_DOWN, END, HOME, LEFT = "\x1bOB", "\x1b[6~", "\x1bOF", "\x1bOH", "\x1bOD"
KEYS = [
    ("unfold", "+"),
    ("down", DOWN),
    ("unfold below", "e"),
    ("fold all", "C"),
    ("unfold all", "E"),
    ("page", PAGE_DOWN),
    ("end", END),
    ("home", HOME),
    ("fold all", "C"),
    ("thread", "t"),
    ("zoom out", LEFT),
    ("object", "d"),
    ("zoom out", LEFT),
    ("callers", "x"),
    ("back", "q"),
    ("flame", "f"),
    ("invert", "i"),
    ("back", "q"),
    ("annotate in libc", "a"),
    ("back", "q"),
    ("page", PAGE_DOWN),
    ("annotate", "a"),
    ("back", "q"),
    ("hierarchy", "y"),
]


def drain(terminal: int) -> None:
    while select.select([terminal], [], [], 0.1)[0]:
        os.read(terminal, 1 << 16)


def time_keys(words: list[str]) -> list[float]:
    """The seconds to the first screen, and then those of each key."""
    ours, theirs = pty.openpty()
    environment = dict(os.environ, TERM="xterm", LINES="50", COLUMNS="160")
    start = time.perf_counter()
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        seen = b""
        while b"q quit" not in seen:
            seen += os.read(ours, 1 << 16)
        times = [time.perf_counter() - start]
        for _, key in KEYS:
            drain(ours)
            start = time.perf_counter()
            os.write(ours, key.encode())
            select.select([ours], [], [], 5)
            times.append(time.perf_counter() - start)
        os.write(ours, b"q")
        drain(ours)
    os.close(ours)
    os.close(theirs)
    return times
