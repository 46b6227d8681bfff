"""The language runtimes that tests run: the system's, and those of tools/fetch_runtime.py."""
import functools
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

FETCHER = ROOT / "tools" / "fetch_runtime.py"
FETCHED = list(runpy.run_path(str(FETCHER))["PACKAGES"])


def is_fetched(runtime):
    return runtime in FETCHED


@functools.cache
def fetch(name):
    done = subprocess.run([sys.executable, FETCHER, name], capture_output=True, text=True)
    if done.returncode:
        pytest.skip(done.stderr.splitlines()[-1])
    return Path(done.stdout.strip())


def program_of(runtime, program):
    """A program of a runtime from conda-forge, or of the runtime "system"."""
    if runtime == "system":
        found = shutil.which(program, path="/usr/bin") or shutil.which(program)
        return Path(found or pytest.skip(f"{program} is not installed"))
    return fetch(runtime) / "bin" / program
