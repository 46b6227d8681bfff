"""Help, and what a wrong command line is told."""
import fcntl
import os
import pty
import subprocess
import termios
import time

import pytest
from support import SEAR, sear, wait_until
from test_reading import simple_recording

COMMANDS = ["record", "report", "script", "evlist", "buildid-list", "buildid-cache", "archive"]
COMMANDS += ["stat", "list", "config"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_covers_every_option(command):
    help_text = sear("help", command).out
    assert help_text == sear(command, "-h").out == sear(command, "--help").out
    options = sear(command, "--list-opts").out.split()
    assert options and all(option in help_text for option in options)
    assert f"  {command} " in sear("help").out


def test_version():
    assert sear("version").out == sear("--version").out
    assert sear("version").out.startswith("sear version ")


@pytest.mark.parametrize(
    "line, message",
    [
        ("report --hierarcy", "Did you mean --hierarchy?"),
        ("report --h", "could be"),
        ("report --gtk", "--gtk is not supported"),
        ("report -T", "--threads (-T) is not supported"),
        ("report -s nonsense", "'nonsense' is not supported"),
        ("report -g sideways", "does not support 'sideways'"),
        ("report --time 9,1", "is not a time range"),
        ("report -i", "needs a value"),
        ("script -F comm,+pid", "not both"),
        ("script -F brstackinsn", "'brstackinsn' is not supported"),
        ("record -F 0 true", "-F takes"),
        ("record -F 9 -c 9 true", "Choose one"),
        ("record --call-graph guess true", "'guess' is not supported"),
        ("record -e cpu-clock:q true", "cpu-clock:q\n              ^"),
        ("record -e cpu-clock/perod=1/ true", "Did you mean 'period'?"),
        ("record -e {cs,faults true", "must end with '}'"),
    ],
)
def test_mistakes_are_named(line, message):
    simple_recording().write()
    assert message in sear(*line.split(), status=129).err


def test_a_field_that_was_not_recorded_says_how_to_get_it():
    simple_recording().write()
    assert "--sample-cpu" in sear("script", "-F", "+cpu", status=1).err


def test_a_failed_write_is_an_error():
    simple_recording().write()
    with open("/dev/full", "w") as full:
        assert "No space left" in sear("script", stdout=full, status=1).err


def test_long_work_shows_progress_on_a_terminal_only():
    stream = simple_recording().pipe_bytes()

    def read_slowly(errors):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": errors}
        process = subprocess.Popen([SEAR, "script", "-i", "-"], bufsize=0, **pipes)
        process.stdin.write(stream[:700])
        # The pause counts from when sear has begun to read.
        wait_until(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))))
        time.sleep(0.5)
        said = process.communicate(stream[700:])[1]
        assert process.returncode == 0
        return said

    assert read_slowly(subprocess.PIPE) == b""
    ours, theirs = pty.openpty()
    read_slowly(theirs)
    os.close(theirs)
    assert b"Reading" in os.read(ours, 1000)
    os.close(ours)
