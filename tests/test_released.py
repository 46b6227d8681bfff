"""The two promises: a release's files stay readable, and its options and JSON fields stay."""
import json
import shutil
from pathlib import Path

import promises
import pytest
from support import need_root, need_sampling, need_tracepoints, rows, sear

READINGS = json.loads((promises.RELEASED / "readings.json").read_text())
OPTIONS = promises.read_table("options.tsv")
JSON_FIELDS = promises.read_table("json_fields.tsv")


@pytest.fixture(autouse=True)
def files(scratch_directory):
    promises.copy_files()


@pytest.mark.parametrize("line", READINGS)
def test_files_read_as_in_the_release(line):
    assert promises.reading(line) == READINGS[line] != []


def test_the_configuration_has_its_effect():
    report = sear("report", "-i", "stacks.data").out
    assert rows(report)[0][1:] == ("[.] works",) and "works;start\n" in report


def test_the_archive_brings_the_names():
    line = "export --format folded -i jit.data"
    shutil.rmtree(Path.home() / ".debug")
    assert promises.reading(line) != READINGS[line]
    sear("archive", "--unpack", "archive.tar.bz2")
    assert promises.reading(line) == READINGS[line]


@pytest.mark.parametrize("command", OPTIONS)
def test_commands_and_their_options_exist(command):
    assert OPTIONS[command] - promises.options(command) == set()


@pytest.mark.parametrize("output", JSON_FIELDS)
def test_json_fields_exist_and_keep_their_types(output):
    needs = {
        "a tracepoint": [need_tracepoints],
        "stat": [need_sampling],
        "stat on all CPUs": [need_root, need_sampling],
    }
    for need in needs.get(output, []):
        need()
    assert JSON_FIELDS[output] - promises.JSON_OUTPUTS[output]() == set()
