import collections
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from generator import Event, Recording
from support import addresses, compile_program, need, record, rows, run, sample_count, sear


@pytest.fixture
def pprof():
    """Go comes with Google's pprof."""
    need("go")
    return lambda *words: run("go", "tool", "pprof", "-symbolize=none", *words).out


def folded(*words):
    lines = sear("export", "--format", "folded", *words).out.splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def test_folded_totals_are_the_reports(threads):
    record("-g", threads, 0.1)
    for filters in ([], ["-d", "threads"], ["--time", "50%/2"]):
        for column, options in (("--show-total-period", []), ("-n", ["-n"])):
            own = collections.Counter()
            for stack, value in folded(*filters, *options, "--no-inline").items():
                own[stack.split(";")[0], stack.split(";")[-1]] += value
            report = sear(
                "report", "--no-children", "-g", "none", "-s", "comm,sym", column, *filters
            )
            theirs = {(row[2], row[3][4:]): int(row[1]) for row in rows(report.out)}
            assert sum(own.values()) == sum(theirs.values())
            assert all(own[key] == value for key, value in theirs.items() if key[1][:2] != "0x")


def test_inputs_merge_and_threads_do_not_matter(loop):
    record("-g", loop)
    shutil.copy("perf.data", "copy.data")
    one = folded()
    assert any(stack.endswith(";main;hot;squared (inlined)") for stack in one)
    assert folded("-i", "perf.data", "copy.data") == {stack: 2 * n for stack, n in one.items()}
    for name in ("pprof", "firefox", "svg", "html"):
        outputs = {sear("export", "--format", name, env={"SEAR_THREADS": n}).stdout for n in "13"}
        assert len(outputs) == 1


def test_googles_pprof_reads_it(loop, pprof):
    record("-g", loop)
    shutil.copy("perf.data", "copy.data")
    sear("export", "-i", "perf.data", "-i", "copy.data", "-o", "out.pb.gz")
    raw = pprof("-raw", "out.pb.gz")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", loop).out)[1]
    assert re.search(rf"Mappings\n1: \S+ {loop} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw)
    assert raw.count(build_id) == 1 and "comm:[loop]" in raw and "cpu/nanoseconds" in raw
    address = re.search(r"0x10(\w{8}) M=1 squared \S+loop.c:10 s=0\n +hot \S+loop.c:28 ", raw)[1]
    assert addresses(loop)["hot"] < 0x400000 + int(address, 16) < addresses(loop)["hot"] + 200

    top = pprof("-top", "-sample_index=samples", "-noinlines", "out.pb.gz")
    assert f"of {2 * sample_count()} total" in top
    for row in rows(
        sear("report", "--no-children", "-g", "none", "-n", "-d", "loop", "-s", "sym").out
    )[:2]:
        assert re.search(rf"\n +{2 * int(row[1])} .* {row[2][4:]}\n", top)


def test_firefox_tables_give_the_same_stacks(threads):
    record("-g", threads, 0.1)
    sear("export", "-o", "OUT.JSON")
    found = collections.Counter()
    for thread in json.loads(Path("OUT.JSON").read_text())["threads"]:
        tables = {name: table for name, table in thread.items() if isinstance(table, dict)}
        for table in tables.values():
            assert {len(column) for column in table.values() if isinstance(column, list)} == {
                table["length"]
            }
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for stack in thread["samples"]["stack"]:
            names = []
            while stack is not None:
                function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
                names.insert(0, thread["stringArray"][thread["funcTable"]["name"][function]])
                assert (thread["stackTable"]["prefix"][stack] or 0) <= stack
                stack = thread["stackTable"]["prefix"][stack]
            found[";".join([thread["name"], *names])] += 1
    assert found == {stack.replace(" (inlined)", ""): n for stack, n in folded("-n").items()}


def test_any_name_stays_text(pprof):
    program = compile_program("loop.c", "-no-pie", "-g0")
    recording = Recording().load(program, name=b"a;b\xff")
    recording.sample(addresses(program)["hot"], 1)
    recording.write()
    run("objcopy", "--redefine-sym", os.fsdecode(b'hot=]]><b>&";\n\xc3\xa9\xed\xa0\x80'), program)
    shown = ']]><b>&";\\x0aé\\xed\\xa0\\x80'
    assert folded() == {"a:b\\xff;" + shown.replace(";", ":"): 1}
    for name in ("x.svg", "x.json", "x.pb.gz"):
        sear("export", "-o", name)
    assert shown in ElementTree.parse("x.svg").findall(".//{*}g/{*}title")[1].text
    assert shown in json.loads(Path("x.json").read_text())["threads"][0]["stringArray"]
    assert shown in pprof("-raw", "x.pb.gz")


def test_mistakes_lose_nothing(loop):
    fields = "IDENTIFIER IP TID TIME PERIOD"
    recording = Recording(Event("one", fields), Event("two", fields, config=2)).load(loop)
    recording.sample(addresses(loop)["hot"], 1)
    recording.sample(addresses(loop)["leaf"], 2, event=1)
    recording.write()
    assert "this is one alone" in sear("export", "--format=folded").err
    assert folded("-e", "two") == {"loop;leaf": 1}
    Path("kept.svg").write_text("kept")
    for words, status, cause in [
        ("-o kept.svg -e three", 1, "It has one, two"),
        ("-o kept.svg -S nothing", 1, "no sample passes"),
        ("-o kept.svg -i missing", 1, "missing"),
        ("-o perf.data --format svg", 1, "the recording itself"),
        ("-o /dev/full --format svg", 1, "No space"),
        ("-o out.png", 129, "folded (.folded)"),
        ("", 129, "-o profile.html"),
    ]:
        assert cause in sear("export", *words.split(), status=status).err
    assert Path("kept.svg").read_text() == "kept" and sample_count() == 2
