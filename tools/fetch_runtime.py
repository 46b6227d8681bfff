"""Fetches a language's runtime from conda-forge, or chdb from npm, once, and prints its folder.

usage: fetch_runtime.py NAME

What is fetched stays in SEAR_RUNTIMES, where any user can run it.
"""
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("SEAR_RUNTIMES", "/var/tmp/sear-runtimes"))
PACKAGES = {
    "python3.10": ["python=3.10"],
    "python3.12": ["python=3.12"],
    "python3.13.0": ["python=3.13.0=*_cp313"],
    "python3.13": ["python=3.13=*_cp313"],
    "python3.14": ["python=3.14=*_cp314"],
    "python3.14t": ["python=3.14=*_cp314t"],
    "python3.15": ["python=3.15=*_cp315"],
    "java21": ["openjdk=21"],
    "java25": ["openjdk=25"],
    "node26": ["nodejs=26"],
    "go1.26": ["go-nocgo=1.26"],
    "firefox": ["firefox", "geckodriver"],
    "py-spy": ["py-spy"],
    "samply": ["samply"],
    "chdb": ["chdb@3.4.0"],
}


def fetch(name: str) -> None:
    folder, done = FOLDER / name, FOLDER / f"{name}.done"
    FOLDER.mkdir(exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if done.exists():
            return
        words = ["micromamba", "create", "-qy", "-r", f"{FOLDER}/root", "-p", str(folder)]
        words += ["-c", "conda-forge"]
        if name == "chdb":
            words = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder)]
        if not shutil.which(words[0]):
            sys.exit(f"{words[0]} is not installed")
        shutil.rmtree(folder, ignore_errors=True)
        if subprocess.run([*words, *PACKAGES[name]], stdout=sys.stderr).returncode:
            sys.exit(f"{name} cannot be fetched")
        done.touch()


if __name__ == "__main__":
    if not (FOLDER / f"{sys.argv[1]}.done").exists():
        fetch(sys.argv[1])
    print(FOLDER / sys.argv[1])
