"""`push`, `store`, and the commands that read a store. The same tests run on each engine."""
import json
import os
import re
import time
from pathlib import Path

import pytest
from clickhouse import PASSWORD
from comparing import move_samples_out_of_plts
from generator import CONTEXT_USER, Event, Recording
from stores import Store
from support import addresses, need, need_root, record, run, sear

SECOND, DAY = 10**9, 86400
NOON = 1700049600


def made(loop, seconds=10, name="loop", event="cpu-clock", **counts):
    """A recording with so many samples of 10 ms in each function, under main."""
    at = addresses(loop)
    recording = Recording(Event(event, "IP TID TIME PERIOD CALLCHAIN")).load(loop, name)
    recording.features[21] = recording.pack("QQ", SECOND, (1 + seconds) * SECOND)
    for function, count in counts.items():
        chain = [CONTEXT_USER, at[function], at["main"] + 4]
        for _ in range(count):
            recording.sample(at[function], SECOND, period=10**7, chain=chain)
    recording.write()


def push(store, at=NOON, **labels):
    words = (f"--label={name}={value}" for name, value in labels.items())
    return store.sear("push", f"--at=@{at}", *words)


def test_a_real_profile_comes_back_whole_without_its_binary(store, calls):
    Path("copy").write_bytes(calls.read_bytes())
    Path("copy").chmod(0o755)
    record("-g", "-N", "./copy")
    # A stub has no line, and a store has no offsets to show in its place.
    move_samples_out_of_plts("perf.data")
    store.sear("push", "perf.data")
    folded = ["--format", "folded", "--inline"]
    lines = ["-q", "--stdio", "--no-children", "-g", "none", "-s", "srcline", "-d", "copy", "-n"]
    expected = [
        sorted(sear(*w).out.splitlines()) for w in (["export", *folded], ["report", *lines])
    ]
    shares = [
        re.findall(r"(?m)^ +([\d.]+) : +(\w+):", text.out)
        for text in (tool("annotate", "--stdio", "leaf") for tool in (sear, store.sear))
    ]
    assert shares[0] == shares[1] != []
    Path("copy").unlink()
    assert sorted(store.sear("export", *folded).out.splitlines()) == expected[0]
    assert sorted(store.sear("report", *lines).out.splitlines()) == expected[1]
    assert f"--store {store.name}" in store.sear("summary").out.replace("'", "")


def test_labels_choose_and_sort(store, loop):
    made(loop, hot=3, leaf=1)
    push(store, host="a", service="api")
    push(store, host="b", service="api")
    made(loop, leaf=5)
    push(store, at=NOON + 3600, host="c")
    assert store.counts("host,sym") == {
        "c [.] leaf": 5,
        "a [.] hot": 3,
        "b [.] hot": 3,
        "a [.] leaf": 1,
        "b [.] leaf": 1,
    }
    assert store.counts("service") == {"api": 8, "N/A": 5}
    assert store.counts("host", "--where", "Service=api", "--where", "host!=a") == {"b": 4}
    assert store.counts("comm", "--since", "2023-11-15 12:30Z") == {"loop": 5}
    assert store.counts("process", "--until", f"@{NOON + 1}") == {"loop": 8}
    assert store.sear("store labels", "host", "--where", "service=api").out == "a\nb\n"
    assert [store.figure(name) for name in ("hosts", "samples", "stacks")] == [3, 13, 2]
    assert "Did you mean service?" in store.sear("report", "--where", "servise=x", status=1).err
    assert "no samples" in store.sear("summary", "--since", "2h", status=1).err


def test_quotes_stay_text(store, loop):
    value = r"""a'); DROP TABLE samples; -- \' "é" %s \\ \n"""
    made(loop, name="x'\\\t\x1b", hot=2)
    push(store, note=value)
    assert store.counts("note,thread", "--where", f"note={value}") == {value + r" x'\\x09\x1b": 2}
    assert "no samples" in store.sear("report", "--where", "note=' OR 1=1 --", status=1).err


def test_what_is_missing_is_told(loop):
    store, recording = Store("a.db"), Recording().load(loop)
    recording.sample(addresses(loop)["hot"], SECOND)
    recording.add_with_id(2, recording.pack("QQ", 100, 7))
    recording.write()
    push(store)
    assert store.sear("export", "--format=folded").out == "loop;[cut];hot 1\n"
    assert "Total Lost Samples: 7\n" in store.sear("report").out
    store.ask("DELETE FROM locations")
    assert "lacks the stacks of 1" in store.sear("report").err


def test_kernel_frames_in_a_page_and_in_annotate():
    need_root()
    record("-g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")
    store = Store("a.db")
    push(store)
    sear("export", "-o", "own.pb.gz")
    for source in ["--store", "a.db"], ["-i", "own.pb.gz"]:
        sear("export", *source, "-o", "page.html")
        assert "[k] " in sear("report", *source).out
        done = sear("annotate", *source, "--stdio", "-d", "[kernel.kallsyms]", status=None)
        assert "Disassembly" in done.out or "cannot annotate" in done.err


def test_a_database_of_something_else_is_left_alone(loop):
    store = Store("a.db")
    store.ask("CREATE TABLE users (name)")
    made(loop, hot=1)
    assert "something else" in store.sear("push", status=1).err
    assert store.ask("SELECT count(*) FROM sqlite_master") == ["1"]


def test_profiles_that_differ_only_in_their_callers_are_both_kept(loop):
    store, at = Store("a.db"), addresses(loop)
    for caller in "main", "hot":
        recording = Recording(Event("cpu-clock", "IP TID TIME PERIOD CALLCHAIN")).load(loop)
        recording.sample(at["leaf"], 1, chain=[CONTEXT_USER, at["leaf"], at[caller] + 4])
        recording.write()
        push(store)
    assert store.counts("sym") == {"[.] leaf": 2}


def test_to_push_again_changes_nothing(store, loop):
    made(loop, hot=3)
    for _ in range(3):
        push(store, host="a")
    assert store.counts("host") == {"a": 3} and store.figure("intervals") == 1


def test_retention_frees_stacks_and_locations(store, loop):
    now = int(time.time())
    made(loop, hot=3, leaf=1)
    push(store, at=now - 9 * DAY, host="old")
    made(loop, leaf=2)
    push(store, at=now - 2 * DAY, host="new")
    assert "--keep" in store.sear("store trim", status=1).err
    store.sear("store trim", "--keep", "1w")
    assert store.counts("host,sym") == {"new [.] leaf": 2}
    text = store.sear("store stats").out
    assert re.findall(r"(?:for|hosts|stacks|locations): +(\d+)", text) == ["7", "1", "1", "2"]


@pytest.mark.parametrize("runs", ["hosts", "intervals"])
def test_diff_compares_the_cost_per_second(store, loop, runs):
    for version, seconds, hot in (41, 40, 400), (42, 10, 200):
        made(loop, seconds, hot=hot, leaf=10 * seconds)
        for n in range(3):
            host = n if runs == "hosts" else "one"
            push(store, at=NOON + 1000 * version + 100 * n, version=version, host=host)
    made(loop, hot=50, event="task-clock")
    push(store, at=NOON + 43000, version=42, host="odd")
    sides = ["--base-where", "version=41", "--new-where", "version=42"]
    (event,) = json.loads(store.sear("diff", *sides, "--json").out)["events"]
    assert (event["per_second_of"], event["base_runs"], event["new_runs"]) == (runs, 3, 3)
    text = store.sear("diff", *sides, "--stats").out
    assert re.search(r"100.0 ms +200.0 ms +\+100.0% .* (more|slower) .*hot", text), text
    assert re.search(r"100.0 ms +100.0 ms .* unsure .*leaf", text)


def test_a_newer_schema_is_refused(store, loop):
    made(loop, hot=1)
    push(store)
    store.ask("INSERT INTO {}.meta VALUES ('version', '2', 5)")
    for command in "report", "push":
        assert "version 2 of the schema" in store.sear(command, status=1).err


def test_the_sql_of_the_docs(store, loop):
    made(loop, hot=3)
    for _ in range(2):
        push(store, service="api")
    sql = re.search(
        r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs/store.md").read_text(), re.S
    )[1]
    if "://" not in store.name:
        sql = sql.replace("GLOBAL ", "").replace("ALL INNER ", "")
    assert store.ask(sql.replace("sear.", "{}.")) == ["hot", "30000000"]


@pytest.mark.parametrize("fate", ["lose the answer", "hold"])
def test_an_insert_in_doubt_counts_once(relay, loop, fate):
    store = relay.start()
    made(loop, hot=3)
    for table in "intervals", "samples", "voided", "samples":
        relay.decide = lambda sql: fate if re.match(rf"INSERT INTO \w+.{table} ", sql) else "pass"
        assert "safe to push" in store.sear("push", f"--at=@{NOON}", status=1).err
    relay.decide = lambda sql: "pass"
    push(store)
    for late in relay.held:
        late()
    assert int(store.ask("SELECT sum(hits) FROM {}.samples")[0]) == 9
    assert store.counts("sym") == {"[.] hot": 3}


def test_an_account_that_may_only_read(cluster, loop):
    store = Store(cluster.url("accounts", sharded=True))
    made(loop, hot=3)
    push(store)
    Path("account").write_text(f"\ufeff\r\nreader:{PASSWORD}\r\n")
    by_file = {**os.environ, "SEAR_STORE_CREDENTIALS": "account"}
    assert "hot" in store.sear("report", env=by_file).out
    assert "samples: " in store.sear("store stats", env=by_file).out
    assert "rights" in store.sear("push", env=by_file, status=1).err
    assert "rights" in store.sear("agent", "touch", "ran", env=by_file, status=1).err
    assert not Path("ran").exists()
    wrong = {**os.environ, "SEAR_STORE_USER": "reader", "SEAR_STORE_PASSWORD": "hush"}
    said = store.sear("report", env=wrong, status=1).err
    assert "SEAR_STORE_PASSWORD" in said and "hush" not in said
    assert "hush" not in sear("report", "--store", "http://a:hush@127.0.0.1/x", status=129).err


def test_certificates_are_verified(relay, loop):
    need("openssl")
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split()
    run("openssl", *words, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "k", "-out", "c")
    Path("both").write_text(Path("k").read_text() + Path("c").read_text())
    store = relay.start("both")
    made(loop, hot=1)
    assert "SEAR_STORE_CA" in store.sear("push", status=1).err
    store.sear("push", env={**os.environ, "SEAR_STORE_CA": "c"})


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("report --store none.db", 1, "make one"),
        ("report --store perf.data", 1, "no store of sear's"),
        ("report --since 2h", 129, "--store"),
        ("report --store a.db -i perf.data", 129, "no recording"),
        ("report --store a.db --stats", 129, "only sums"),
        ("report --store a.db -s tid", 129, "process and thread"),
        ("report --store a.db -s cpu", 129, "no CPUs"),
        ("report --store a.db --show-interpreter", 129, "sear agent"),
        ("report --store a.db --pid 1", 129, "--where"),
        ("report --store a.db --since yesterday", 129, "7d"),
        ("report --store a.db --since 2023-02-30", 129, "7d"),
        ("report --store a.db --where host", 129, "LABEL=VALUE"),
        ("report --store ftp://host/x", 129, "http[s]"),
        ("diff --store a.db --base-where host=test", 129, "--new-where"),
        ("push --store a.db --label dso=x", 129, "another name"),
        ("store trim --store a.db --keep 3h", 129, "whole days"),
    ],
)
def test_mistakes(loop, words, status, message):
    made(loop, hot=1)
    push(Store("a.db"))
    before = Path("perf.data").read_bytes()
    assert message in sear(*words.split(), status=status).err
    assert Path("perf.data").read_bytes() == before and not Path("none.db").exists()
