"""Makes sear's text comparable with perf's, where docs/compatibility.md says that they differ."""
import collections
import functools
import itertools
import math
import re
import struct
from pathlib import Path

from support import perf, run, sear

Node = collections.namedtuple("Node", "weight depth lines children")


def with_ties_sorted(items, weight=lambda row: row[0]):
    """Neighbours of equal weight may come in any order. All other order is kept."""
    return [each for _, tie in itertools.groupby(items, weight) for each in sorted(tie)]


def weight_and_depth(line):
    """Of a row, a branch of a call graph or a folded stack. Other lines continue one of these."""
    if line.startswith("#"):
        return line, 0
    if found := re.match(r"( *)--(\d+(?:\.\d+%)?)--", line):
        return found[2], len(found[1])
    if found := re.match(r"(\d+(?:\.\d+%)?) \S+$", line):
        return found[1], math.inf
    if found := re.fullmatch(r"( +)\d+\.\d+%", line):
        # These percentages are aligned at their start, and those of rows at their end.
        return "flat stacks go by a weight that they do not show", len(found[1] + "00.00%")
    if found := re.match(r" *(\d+\.\d+%)", line):
        return found[1], found.end()
    return None


def lines_of(node):
    parts = [(child.weight, lines_of(child)) for child in node.children]
    return node.lines + [line for _, lines in with_ties_sorted(parts) for line in lines]


def comparable(report):
    """A report's lines. Rows and branches keep their order, unless their weights are equal."""
    report = re.sub(r".*\(Tip: .*|(?<=\.\]) \(inlined\)", "", report)
    report = re.sub(r"(?m)^# (btf info of id|bpf_prog_info) .*\n(# \tsub_prog .*\n)*", "", report)
    report = re.sub(r"\[k\] (?=0)", "[.] ", report)
    # Only the last of some branches lacks a bar.
    lines = re.sub(r"(?m)^[ |]+", lambda bars: " " * len(bars[0]), report).splitlines()
    path = [Node(None, -1, [], [])]
    for line in filter(str.strip, lines):
        if start := weight_and_depth(line):
            node = Node(*start, [], [])
            while path[-1].depth >= node.depth:
                path.pop()
            path[-1].children.append(node)
            path.append(node)
        path[-1].lines.append(line)
    return lines_of(path[0]) + sorted(line for line in lines if not line.strip())


@functools.cache
def plt_offsets(path):
    """Where a binary's PLT sections lie in the file, according to readelf."""
    sections = run("readelf", "-SW", path, status=None).out
    found = re.findall(r" \.i?plt\S* +PROGBITS +\w+ (\w+) (\w+)", sections)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


def plt_addresses(recording):
    """For each binary, the addresses of its PLTs in the recording's processes and in the file."""
    text = perf("script", "-i", recording, "--show-mmap-events", "-G", "-F", "comm").out
    found = collections.defaultdict(set)
    for start, offset, path in re.findall(r"\[(\w+)\(\w+\) @ (\w+) .*\]: r.x. (/.*)", text):
        for span in plt_offsets(path):
            found[path].update(span, (at + int(start, 16) - int(offset, 16) for at in span))
    return found


def without_plt_names(script, recording):
    """perf names a PLT entry after the symbol that comes before it."""
    in_plt = plt_addresses(recording)

    def hide(frame):
        return f"{frame[1]} PLT ({frame[2]})" if int(frame[1], 16) in in_plt[frame[2]] else frame[0]

    return re.sub(r"\b([0-9a-f]+) \S+ \((/.*)\)", hide, script)


def assert_script_equals_perfs(*words, recording="perf.data"):
    ours, theirs = (tool("script", "-i", recording, *words).out for tool in (sear, perf))
    if ours != theirs:
        ours, theirs = (without_plt_names(text, recording) for text in (ours, theirs))
    assert ours == theirs != ""


def move_samples_out_of_plts(recording):
    """Gives each sample that fell in a PLT the address of the first sample in `leaf`."""
    in_plt, content = plt_addresses(recording), Path(recording).read_bytes()
    text = perf("script", "-i", recording, "-G", "-F", "ip,sym,dso").out
    leaf = struct.pack("=Q", int(re.search(r"(\w+) leaf ", text)[1], 16))
    for address, path in re.findall(r"(\w+) \S+ \((/.*)\)", text):
        if int(address, 16) in in_plt[path]:
            content = content.replace(struct.pack("=Q", int(address, 16)), leaf)
    Path(recording).write_bytes(content)


def move_frames_into_symbols(recording):
    """The same for each frame in a file's code that has no symbol, which sear counts by function
    and perf by address."""
    content = Path(recording).read_bytes()
    text = perf("script", "-i", recording, "-G", "-F", "ip,sym").out
    leaf = struct.pack("=Q", int(re.search(r"(\w+) leaf\n", text)[1], 16))
    text = perf("script", "-i", recording, "--show-mmap-events", "-F", "ip,sym,dso").out
    mapped = re.findall(r"\[(\w+)\((\w+)\) @ (\w+) .*\]: r.x. (.*)", text)
    for address, path in set(re.findall(r"(\w+) \[unknown\] \((/.*|\[vdso\])\)", text)):
        for start, size, offset in ([int(n, 16) for n in m[:3]] for m in mapped if m[3] == path):
            # In a chain, perf prints the offset in the file.
            for ip in (int(address, 16), int(address, 16) - offset + start):
                if start <= ip < start + size:
                    content = content.replace(struct.pack("=Q", ip), leaf)
    Path(recording).write_bytes(content)
