"""Checks that each layer under src/ includes only itself and the layers before it."""
import re
import sys
from pathlib import Path

LAYERS = (
    "base perfdata kernel count binary cache disasm rules types replay unwind hwtrace capture "
    "profile analysis render export scripting tui cmd"
).split()


def faults(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[ch]")):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            found.append(f"{path}: not in a layer; add it to {Path(__file__).name}")
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for header in re.findall(r'^\s*#\s*include\s+"([^"]+)"', path.read_text(), re.M):
            if header.split("/")[0] not in allowed or ".." in header:
                found.append(f"{path}: {layer} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
