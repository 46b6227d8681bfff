"""perf's own shell tests, with sear linked as `perf`. tests/guest/perf_scripts.py has the rest."""
import os
import shutil
from pathlib import Path

import pytest
from perf_suite import SYSTEM_WIDE, assert_passes_if_perf_does, folder
from support import SEAR, need, need_no_sanitizers, need_tracepoints, run

NAMES = []
if shutil.which("perf"):
    NAMES = sorted(str(path.relative_to(folder())) for path in folder().glob("**/*.sh"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in NAMES if n not in SYSTEM_WIDE and n[:4] != "lib/"])
def test_script(name, scheduler_alone):
    need_tracepoints()
    need_no_sanitizers()
    need("ping")
    Path("sear").mkdir()
    Path("sear/perf").symlink_to(SEAR)

    def run_with(tool):
        path = f"{Path(tool).resolve()}:{os.environ['PATH']}"
        done = run("bash", folder() / name, status=None, env={**os.environ, "PATH": path})
        return done.returncode, done.out + done.err

    assert_passes_if_perf_does(run_with)
