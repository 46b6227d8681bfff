"""The names of OCaml and D."""
import itertools
from pathlib import Path

from generator import Event, Recording
from support import addresses, compile_program, perf, rows, sear, shares

OCAML = {
    "camlStdlib__list__iter_261": "Stdlib.list.iter_261",
    "camlBusy.hot_270": "Busy.hot_270",
    "camlBusy__$3e$3e$3d_12": "Busy.>>=_12",
    "camlBusy___inner_$4": "Busy._inner_$4",
    "caml_call_gc": "caml_call_gc",
    "caml_system__code_begin": "caml_system__code_begin",
    "caml": "caml",
}
D = {
    "_D3app4workFiZi": "app.work(int)",
    "_D3app4workFiZi.part.0": "app.work(int).part.0",
    "_D3app3sumFAiQcZv": "app.sum(int[], int[])",
    "_Dmain": "D main",
    "_DYNAMIC_not": "_DYNAMIC_not",
}


def write_samples_in(names):
    body = "".join(f'"{name}": nop\n.size "{name}", 1\n' for name in names)
    Path("names.s").write_text(".text\n" + body)
    library = compile_program(Path("names.s").resolve(), "-shared", "-nostdlib")
    recording, at = Recording(Event()), addresses(library)
    recording.mmap(1, 0x10000, 0x10000, library)
    for name in names:
        recording.sample(0x10000 + at[name], 1)
    recording.write()


def shown(*words):
    return {row.removeprefix("[.] ") for row in shares("-s", "sym", *words)}


def test_ocaml_is_as_in_perf():
    write_samples_in(OCAML)
    assert shown() == set(OCAML.values())
    assert shown("--no-demangle") == set(OCAML)
    ours, theirs = (tool("report", "--stdio", "-s", "sym").out for tool in (sear, perf))
    assert sorted(rows(ours)) == sorted(rows(theirs))


def test_d():
    write_samples_in(D)
    assert shown() == set(D.values())


def test_escapes_neither_end_a_name_nor_reach_the_terminal():
    write_samples_in(["camlA$00b", "camlA$1b$5b2J"])
    assert shown() == {"A$00b", r"A\x1b[2J"}


def test_d_names_that_would_exhaust_the_memory_or_the_stack():
    def repeat(distance):
        return f"Q{chr(ord('A') + distance // 26)}{chr(ord('a') + distance % 26)}"

    # Each type is a map from the type before to itself.
    lengths = itertools.islice(itertools.count(1, 4), 60)
    doubling = "_D1aF" + "H" * 60 + "i" + "".join(map(repeat, lengths)) + "Zv"
    names = {doubling, "_D1aF" + "P" * 200000 + "iZv"}
    write_samples_in(names)
    assert {line.strip() for line in sear("script", "-F", "ip,sym").out.split()[1::2]} == names
