"""Clock times as people write them. A layout is a sample spelling, such as `HH:MM` or `H:MM pm`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

PATTERN = (
    r"^(?P<hours>[0-4]?\d):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?P<half>\s?[AaPp]\.?[Mm]\.?)?$"
)
# Layouts in which a time is one number.
DIGITS = "HHMM"  # 730 or 0730
POINT = "HH.MM"  # 7.30
DATE = "YYYYMMDD"
EXAMPLES = {
    DIGITS: "times such as 730 for 07:30",
    POINT: "times such as 7.30 for 07:30",
    DATE: "dates such as 20231104",
}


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


def from_numbers(numbers: NDArray[np.float64], layout: str) -> NDArray[np.float64]:
    """Seconds, and NaN for a number that spells no time."""
    numbers = np.round(100 * numbers, 3) if layout == POINT else numbers
    low, high = (19_000_000, 21_000_000) if layout == DATE else (0, 4800)
    valid = (numbers >= low) & (numbers < high) & (np.floor(numbers) == numbers)
    rest, last = np.divmod(np.where(valid, numbers, low).astype(np.int64), 100)
    if layout != DATE:
        return np.where(valid & (last < 60), 3600 * rest + 60 * last, np.nan)
    year, month = np.divmod(rest, 100)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (last - 1).astype("timedelta64[D]")
    valid &= (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    return np.where(valid, days.astype("datetime64[s]").astype(np.int64), np.nan)


def are_numbers(numbers: NDArray[np.float64], layout: str) -> bool:
    """Whether all of them are in this layout. The first few settle it for most columns."""
    return not any(np.isnan(from_numbers(some, layout)).any() for some in (numbers[:50], numbers))


def write(seconds: NDArray[np.float64], layout: str, kind: pa.DataType) -> pa.Array:
    unit = 1 if "SS" in layout else 86_400 if layout == DATE else 60
    whole = np.rint(seconds / unit).astype(np.int64) * unit
    distinct, position = np.unique(whole, return_inverse=True)
    spelled = pa.array([_spell(int(time), layout) for time in distinct], pa.string())
    return spelled.cast(kind).take(position)


def _spell(seconds: int, layout: str) -> str:
    if layout == DATE:
        return str(np.datetime64(seconds, "s"))[:10].replace("-", "")
    hours, minutes = divmod(seconds // 60, 60)
    if layout in (DIGITS, POINT):
        return layout.replace("HH", f"{hours:02}").replace("MM", f"{minutes:02}")
    width, _, suffix = layout.replace(":SS", "").partition(":MM")
    if suffix:
        suffix = suffix if hours % 24 >= 12 else suffix.translate(str.maketrans("Pp", "Aa"))
        hours = hours % 12 or 12
    tail = f":{seconds % 60:02}" if "SS" in layout else ""
    return f"{hours:0{len(width)}}:{minutes:02}{tail}{suffix}"
