"""The language runtimes that tests run: the system's, and others that they fetch from conda-forge.

What is fetched stays in SEAR_RUNTIMES, where any user can run it.
"""
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import SANITIZED, need

FOLDER = Path(os.environ.get("SEAR_RUNTIMES", "/var/tmp/sear-runtimes"))
PACKAGES = {
    "python3.10": ["python=3.10"],
    "python3.12": ["python=3.12"],
    "python3.13.0": ["python=3.13.0=*_cp313"],
    "python3.13": ["python=3.13=*_cp313"],
    "python3.14": ["python=3.14=*_cp314"],
    "python3.14t": ["python=3.14=*_cp314t"],
    "python3.15": ["python=3.15=*_cp315"],
    "java25": ["openjdk=25"],
    "node26": ["nodejs=26"],
    "go1.26": ["go-nocgo=1.26"],
}


def fetch(name):
    folder, done = FOLDER / name, FOLDER / f"{name}.done"
    if not done.exists():
        need("micromamba")
        FOLDER.mkdir(exist_ok=True)
        with open(FOLDER / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                words = ["create", "-qy", "-r", FOLDER / "root", "-p", folder, "-c", "conda-forge"]
                if subprocess.run(["micromamba", *words, *PACKAGES[name]]).returncode:
                    pytest.skip(f"{name} cannot be fetched")
                done.touch()
    return folder


def program_of(runtime, program):
    """A program of one of PACKAGES, or of the runtime "system"."""
    if runtime == "system":
        found = shutil.which(program, path="/usr/bin") or shutil.which(program)
        return Path(found or pytest.skip(f"{program} is not installed"))
    if SANITIZED:
        pytest.skip("this needs a build without sanitizers")
    return fetch(runtime) / "bin" / program
