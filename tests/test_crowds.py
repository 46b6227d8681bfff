"""An ordinary user's recorder beside far more busy threads than there are CPUs."""
import os
import re

import pytest
from support import NOBODY, ROOT, compile_program, need_no_sanitizers, run, shares

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("rate, depth", [(1000, 5), (4000, 200)])
def test_the_samples_and_the_losses_stand_for_all_the_time(
    open_directory, scheduler_alone, rate, depth
):
    need_no_sanitizers()
    busy = compile_program(ROOT / "bench/busy.c")
    words = ["./sear", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-g", "-F", rate]
    done = run(*NOBODY, *words, busy, 100, depth, 3000)
    report = run("./sear", "report", "-f", "-n", "-g", "none", "--no-children", "-s", "comm")
    lost = int(re.search(r"Total Lost Samples: (\d+)", report.out)[1])
    weight = int(re.search(r"Event count.* (\d+)", report.out)[1]) / 1e9
    assert weight + lost / rate == pytest.approx(float(done.out), rel=0.25)

    samples = int(re.search(r"% +(\d+) +busy", report.out)[1])
    if samples < 0.8 * weight * rate:
        assert "lowered the rate evenly" in done.err and "lowered the rate evenly" in report.err
    error = 100 * (0.75 * 0.25 / samples) ** 0.5
    assert shares("-f", "-s", "sym")["[.] most"] == pytest.approx(75, abs=3 + 12 * error)


def test_what_the_slow_timer_misses_of_short_tasks_is_lost(open_directory):
    """Idle processes make the crowd, and the recorder stands still while the short ones run."""
    need_no_sanitizers()
    busy = compile_program(ROOT / "bench/busy.c")
    script = f"""
        for i in $(seq {4 * os.cpu_count()}); do sleep 60 >&- 2>&- & idle="$idle $!"; done
        {busy} 1 1 200 >/dev/null
        kill -STOP $PPID
        for i in $(seq 100); do {busy} 1 1 3; done
        kill -CONT $PPID
        kill $idle"""
    words = ["./sear", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-g", "-F", 4000]
    seconds = sum(map(float, run(*NOBODY, *words, "sh", "-c", script).out.split()))
    lost = re.search(r"Total Lost Samples: (\d+)", run("./sear", "report", "-f").out)[1]
    assert int(lost) / 4000 > 0.3 * seconds
