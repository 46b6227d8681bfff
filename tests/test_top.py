import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import BUILD, SEAR, need_root, need_sampling, rows, sear

FOREVER = 10**12


@pytest.fixture(autouse=True)
def sampling():
    need_sampling()


def updates(text):
    return [{row[-1]: row for row in rows(update)} for update in text.split("PerfTop:")[1:]]


def top(*words):
    return sear("top", "--stdio", "-e", "cpu-clock:u", "-d", "0.2", *words)


def test_text_ends_with_the_process(loop, background):
    last = updates(top("-g", "-p", background(loop, 3 * 10**8).pid).out)[-1]
    assert float(last["[.] main"][0].rstrip("%")) > 95 and "[.] _start" in last


def test_samples_fade_or_are_forgotten(loop, background):
    def counts(*words):
        process = background("sh", "-c", f"sleep 0.2; {loop} 50000000; sleep 1.5")
        found = updates(top("-n", "-s", "comm", "-p", process.pid, *words).out)
        return [int(update["loop"][1]) if "loop" in update else 0 for update in found]

    fading = counts()
    assert fading[-2] == pytest.approx(fading[-3] * 7 / 8, rel=0.06, abs=2) and fading[-2] > 20
    zeroed = counts("-z")
    assert max(zeroed) > 20 and zeroed[-2] == 0


def test_hierarchy_and_annotation_as_text(loop, background):
    text = top("-H", "-p", background(loop, 2 * 10**8).pid).out
    assert re.search(r"% +loop *\n +[\d.]+% +loop *\n +[\d.]+% +\[\.\] hot", text)
    assert (
        "<passes_on>" in top("--sym-annotate", "hot", "-p", background(loop, 2 * 10**8).pid).out
    )


def test_the_whole_system(loop, background):
    need_root()
    background(loop, FOREVER)
    watcher = background(SEAR, "top", "--stdio", "-F", "99", "-d", "0.5", stdout=subprocess.PIPE)
    assert any(b"[.] hot" in line for line in watcher.stdout)
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait() == 0


def test_the_browser_is_live(loop, background, terminal):
    process = background(loop, FOREVER)
    t = terminal("top", "-g", "--no-children", "-d", "0.2", "-p", process.pid).is_on("[.] hot")
    t.press("e").shows("_start").press("z").shows("[z]").press("a").shows("[source: On]")
    first = t.screen()
    t.wait(lambda screen: screen.splitlines()[3:] != first.splitlines()[3:])
    t.press("q", "f").shows("▏main").press("q").shows("_start")
    process.kill()
    t.shows("ended").quits("C-c")


def test_memory_is_level_as_processes_come_and_go(background):
    if "sanitized" in str(BUILD):
        pytest.skip("ASan keeps freed memory")
    for number in range(20):
        shutil.copy(shutil.which("true"), f"true{number}")
    shell = background("sh", "-c", "while :; do for each in ./true*; do $each; done; done")
    words = ["top", "--stdio", "-g", "-d", "0.1", "-p", shell.pid]
    watcher = background(SEAR, *words, stdout=subprocess.DEVNULL)

    def peak_after(seconds):
        time.sleep(seconds)
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{watcher.pid}/status").read_text())[1])

    settled = peak_after(5)
    assert peak_after(5) < settled * 1.15
