"""Clock times as people write them. A layout is a sample spelling, such as `HH:MM` or `H:MM pm`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

PATTERN = (
    r"^(?P<hours>[0-4]?\d):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?P<half>\s?[AaPp]\.?[Mm]\.?)?$"
)
DIGITS = "HHMM"  # 730 or 0730


def layout_of(text: pa.Array) -> str | None:
    """The layout, if all of this text is clock times."""
    text = pc.unique(text).drop_null()
    if not pc.all(pc.match_substring_regex(text, PATTERN)).as_py():
        return None
    hours, _, seconds, half = (set(part.to_pylist()) for part in _parts(text))
    suffix = max(half).translate(str.maketrans("Aa", "Pp"))
    padded = all(len(hour) == 2 for hour in hours)
    return ("HH" if padded else "H") + (":MM:SS" if any(seconds) else ":MM") + suffix


def _parts(text: pa.Array) -> list[pa.Array]:
    parts: list[pa.Array] = pc.extract_regex(text, PATTERN).flatten()
    return parts


def parse(text: pa.Array) -> NDArray[np.float64]:
    """Seconds from text that matches `PATTERN`, and NaN where it is null."""
    *digits, half = _parts(text)
    hours, minutes, seconds = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(False) for part in digits
    )
    am, pm = (
        pc.match_substring(half, letter, ignore_case=True).fill_null(False).to_numpy(False)
        for letter in "ap"
    )
    hours = np.where(am | pm, hours % 12 + 12 * pm, hours)
    total: NDArray[np.float64] = 3600 * hours + 60 * minutes + seconds
    return total


def from_digits(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return numbers // 100 * 3600 + numbers % 100 * 60


def are_digits(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (numbers >= 0) & (numbers < 4800) & (numbers % 100 < 60) & (numbers % 1 == 0)


def write(seconds: NDArray[np.float64], layout: str, kind: pa.DataType) -> pa.Array:
    unit = 1 if "SS" in layout else 60
    whole = np.rint(seconds / unit).astype(np.int64) * unit
    distinct, position = np.unique(whole, return_inverse=True)
    spelled = pa.array([_spell(int(time), layout) for time in distinct], pa.string())
    return spelled.cast(kind).take(position)


def _spell(seconds: int, layout: str) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    if layout == DIGITS:
        return f"{hours:02}{minutes:02}"
    width, _, suffix = layout.replace(":SS", "").partition(":MM")
    if suffix:
        suffix = suffix if hours % 24 >= 12 else suffix.translate(str.maketrans("Pp", "Aa"))
        hours = hours % 12 or 12
    tail = f":{seconds % 60:02}" if "SS" in layout else ""
    return f"{hours:0{len(width)}}:{minutes:02}{tail}{suffix}"
