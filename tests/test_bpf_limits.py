"""Limits that older kernels set for the BPF programs, and that the running one may not have."""
import re

from support import BUILD, run

MOST_FRAMES = 8


def test_calls_are_at_most_eight_deep():
    text = run("readelf", "-SsrW", BUILD / "generated" / "bpf_stacks_object").out
    sections = dict(re.findall(r"^ +\[ *(\d+)\] (\S+)", text, re.M))
    functions = {
        name: (sections[section], int(start, 16), int(size, 0))
        for start, size, section, name in re.findall(r": (\w+) +(\w+) FUNC .* (\d+) (\w+)\n", text)
    }
    # A relocation of type 10 is a call.
    calls = [
        (section, int(place, 16), callee)
        for section, table in re.findall(r"section '\.rel(\S+)'.*\n((?:.+\n)+)", text)
        for place, callee in re.findall(r"^(\w+) +\w{8}0000000a \S+ +\w+ (\S+)", table, re.M)
    ]

    def deepest(name):
        section, start, size = functions[name]
        callees = {each for at, place, each in calls if at == section and 0 <= place - start < size}
        return [name, *max(map(deepest, callees), key=len, default=[])]

    chain = deepest("sear_with_probes")
    assert 3 <= len(chain) <= MOST_FRAMES, chain
