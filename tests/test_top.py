import itertools
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import SEAR, need_no_sanitizers, need_root, need_sampling, rows

FOREVER = 10**12


@pytest.fixture(autouse=True)
def sampling():
    need_sampling()


def updates(watcher):
    """The text of each update, as it comes."""
    text = ""
    for line in watcher.stdout:
        if "PerfTop:" in line and "PerfTop:" in text:
            yield text
            text = ""
        text += line
    yield text


@pytest.fixture
def top(loop, background):
    """Watches a loop that runs for ever. Gives its process, and the first updates."""

    def start(*words):
        process = background(loop, FOREVER)
        words = ["top", "--stdio", "-e", "cpu-clock:u", "-d", "0.1", "-p", process.pid, *words]
        process.watcher = background(SEAR, *words, stdout=subprocess.PIPE, text=True)
        return process, itertools.islice(updates(process.watcher), 200)

    return start


def test_text_ends_with_the_process(top):
    process, texts = top("-g")
    assert any("[.] hot" in text for text in texts)
    process.kill()
    *_, last = texts
    assert process.watcher.wait(20) == 0
    share = {row[-1]: float(row[0].rstrip("%")) for row in rows(last)}
    assert share["[.] main"] >= share["[.] hot"] > 0 and "[.] _start" not in share


@pytest.mark.parametrize("zeroes", [False, True])
def test_samples_fade_or_are_forgotten(top, zeroes):
    process, texts = top("--show-total-period", "-c", 250_000, "-s", "comm", *["-z"] * zeroes)
    weights = (sum(int(row[1]) for row in rows(text)) / 250_000 for text in texts)
    seen = [next(weight for weight in weights if weight > 100)]
    process.send_signal(signal.SIGSTOP)
    while seen[-1] > 40:
        seen.append(next(weights))
    if zeroes:
        seen += [next(weights), next(weights)]
        assert any(new < old / 2 for old, new in zip(seen, seen[1:]))
    else:
        # An address is dropped at 1/32 of a sample, and the loop has fewer than 64.
        assert all(new >= old * 7 / 8 - 2 for old, new in zip(seen, seen[1:]))
        assert seen[-1] < seen[-2] * 7 / 8 + 0.01


def test_hierarchy_and_annotation_as_text(top):
    tree = r"% +loop *\n +[\d.]+% +loop *\n +[\d.]+% +\[\.\] hot"
    assert any(re.search(tree, text) for text in top("-H")[1])
    assert any("<passes_on>" in text for text in top("--sym-annotate", "hot")[1])


def test_the_whole_system(loop, background):
    need_root()
    background(loop, FOREVER)
    watcher = background(SEAR, "top", "--stdio", "-F", "99", "-d", "0.5", stdout=subprocess.PIPE)
    assert any(b"[.] hot" in line for line in watcher.stdout)
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait() == 0


def test_the_browser_is_live(loop, background, terminal):
    process = background(loop, FOREVER)
    t = terminal("top", "-g", "--no-children", "-d", "0.2", "-p", process.pid)
    t.shows("[.] squared (inlined)").press("R").lacks("(inlined)").press("Home").is_on("[.] hot")
    t.press("e").shows("_start").press("z").shows("[z]").press("a").shows("[source: On]")
    first = t.screen()
    t.wait(lambda screen: screen.splitlines()[3:] != first.splitlines()[3:])
    t.press("q", "f").shows("▏main").press("q").shows("_start")
    process.kill()
    t.shows("ended").quits("C-c")


@pytest.mark.slow
def test_memory_is_level_as_processes_come_and_go(background):
    need_no_sanitizers()  # ASan keeps freed memory
    for number in range(20):
        shutil.copy(shutil.which("true"), f"true{number}")
    script = "while read go; do for each in ./true*; do $each; done; echo; done"
    shell = background("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    words = ["top", "--stdio", "-g", "-d", "0.1", "-p", shell.pid]
    watcher = background(SEAR, *words, stdout=subprocess.DEVNULL)

    def peak_after(rounds):
        for _ in range(rounds):
            shell.stdin.write(b"\n")
            shell.stdout.readline()
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{watcher.pid}/status").read_text())[1])

    settled = peak_after(400)
    assert peak_after(400) < settled * 1.15
