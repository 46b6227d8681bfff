"""The shell tests that are installed with perf. They are run from where they are."""
import functools
from pathlib import Path

from support import perf

# These count or record on the whole machine, and so belong in a guest.
SYSTEM_WIDE = [
    "daemon.sh",
    "lock_contention.sh",
    "stat+csv_output.sh",
    "stat+csv_summary.sh",
    "stat+json_output.sh",
    "stat+shadow_stat.sh",
    "stat_all_metricgroups.sh",
    "stat_all_metrics.sh",
    "stat_all_pmu.sh",
    "stat_bpf_counters_cgrp.sh",
    "test_arm_coresight.sh",
    "test_arm_spe.sh",
    "test_intel_pt.sh",
]
# docs/compatibility.md says why.
NOT_FOR_SEAR = ["daemon.sh"]


@functools.cache
def folder():
    return Path(perf("--exec-path").out.strip()) / "tests" / "shell"


def assert_passes_if_perf_does(run_with):
    """`run_with(tool)` gives the script's status and text. perf is asked only if it matters."""
    status, text = run_with("sear")
    assert not status or run_with("perf")[0], text
