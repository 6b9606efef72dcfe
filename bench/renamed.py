"""How many columns of real files keep their type when they are renamed c1, c2 and so on.

    python bench/renamed.py DATA_FOLDER

A file's main weight is given, as it would be to `fit`, and nothing else.
"""

import sys
import warnings
from pathlib import Path

from mdcrbm._discovery.inspection import inspect
from mdcrbm._frames.frame import Frame
from mdcrbm._io.opening import open_frame

WEIGHTS = ("weight", "wttrdfin", "poids_annuel", "FE_VIAG", "WDTRIPWGT")


def types(frame: Frame, weight: str | None) -> list[str]:
    names = [name for name in frame.names if name != weight]
    guesses = inspect(frame, names, {}, weight=weight, group=None, threads=1).guesses
    return [
        type(kind).__name__ + (f"({kind.period:g})" if hasattr(kind, "period") else "")
        for kind, _ in guesses.values()
    ]


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    same = total = 0
    for path in sorted([*folder.glob("surveys/*"), *folder.glob("agency_files/*")]):
        frame = open_frame(path)
        table, plain = frame.to_arrow(frame.names), [f"c{i + 1}" for i in range(len(frame.names))]
        weight = next((name for name in WEIGHTS if name in frame), None)
        renamed = Frame(table.rename_columns(plain), untyped=frame.untyped)
        before = types(frame, weight)
        after = types(renamed, weight and plain[frame.names.index(weight)])
        names = [name for name in frame.names if name != weight]
        for name, one, other in zip(names, before, after, strict=True):
            total, same = total + 1, same + (one == other)
            if one != other:
                print(f"{path.name}: {name} is {one}, and {other} without its name")
    print(f"{same} of {total} columns keep their type ({same / total:.1%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
