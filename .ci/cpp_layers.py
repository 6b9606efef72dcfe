"""Holds cpp/src to its layers, as import-linter does the Python."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

CPP = Path(__file__).parents[1] / "cpp"
# What each folder may include besides itself.
MAY_INCLUDE = {
    "backend": set(),
    "model": {"backend"},
    "choice": {"backend"},
    "cpu": {"backend", "Eigen"},
    "cuda": {"backend"},
    "queries": {"backend", "model"},
    "population": {"backend", "model", "queries"},
    "file": {"backend", "model", "choice", "population", "nlohmann"},
    "library": {"backend", "model", "choice", "queries", "population", "file", "nlohmann"},
    "bindings": {"backend", "model", "choice", "queries", "population", "file", "pybind11"},
}
GUARDED = {"..", *MAY_INCLUDE}.union(*MAY_INCLUDE.values())
INCLUDE = re.compile(r'#\s*include\s*["<]([^/">]+)/')
UNPORTABLE = re.compile(
    r"__builtin_|__attribute__|#pragma GCC|\b(?:_WIN32|_MSC_VER|__APPLE__|M_PI)\b"
    r"|(?<!py::)\bssize_t|<(?:dlfcn|unistd|pthread|windows|sys/\w+)\.h>"
)


def faults(layer: str, path: Path) -> Iterator[str]:
    # The CUDA back end is built only on Linux.
    portable = layer != "cuda" and path.stem != "platform"
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        included = INCLUDE.match(line)
        if included and included[1] in GUARDED - MAY_INCLUDE[layer] - {layer}:
            yield f"{path}:{number}: {layer} may not include {included[1]}"
        if portable and (found := UNPORTABLE.search(line.split("//")[0])):
            yield f"{path}:{number}: {found[0]} belongs in backend/platform.h"


def main() -> None:
    found = []
    for folder in (*(CPP / "src").iterdir(), CPP / "bindings", CPP / "cuda"):
        if folder.name not in MAY_INCLUDE:
            found.append(f"{folder} is in no layer")
            continue
        for path in (*folder.rglob("*.h"), *folder.rglob("*.cpp")):
            found += faults(folder.name, path)
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
