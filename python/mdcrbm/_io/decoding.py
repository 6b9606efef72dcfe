"""From the bytes of a text file, compressed or not, to UTF-8."""

import codecs
import gzip
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

# What Windows saves in. Among all that chardet knows, a few labels are too little to choose by.
CODE_PAGES = [f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 932)] + ["gb18030"]
# A few Italian or English labels can score twice as well in another code page as in their own.
WESTERN_ODDS = 3
CHUNK_BYTES = 2**18
TELLING_CHUNKS = 4
BREAKS = bytes.maketrans(b'\r,;\t"', b"\n" * 5)


class Text(NamedTuple):
    path: Path
    encoding: str
    doubtful: bool = False  # whether that is a guess between readings that differ

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> Self:
        text = cls(path, _usual_name(encoding or "utf-8"))
        if encoding or not (cells := _cells_beyond_ascii(text)):
            return text
        return cls(path, *_guess(b" ".join(cells)))

    @property
    def compressed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def seekable(self) -> bool:
        return self.encoding == "utf-8" and not self.compressed

    def open(self) -> pa.NativeFile:
        # Arrow's own gzip refuses the zeros that pad some archives.
        stream = pa.input_stream(gzip.open(self.path) if self.compressed else self.path, None)  # noqa: SIM115
        return pa.transcoding_input_stream(stream, self.encoding, "utf-8")


def _cells_beyond_ascii(text: Text) -> list[bytes]:
    """Only they tell an encoding, and the first may come late. A byte-order mark stays first."""
    cells: list[bytes] = []
    rest, left = b"", TELLING_CHUNKS
    with text.open() as stream:
        while left and (chunk := stream.read(CHUNK_BYTES)):
            chunk, rest = rest + chunk, b""
            if not chunk.isascii():
                *whole, rest = chunk.translate(BREAKS).split(b"\n")
                cells += whole
                left -= 1
    return [cell for cell in dict.fromkeys([*cells, rest] if left else cells) if not cell.isascii()]


def _guess(sample: bytes) -> tuple[str, bool]:
    import chardet

    among = ["utf-8", "utf-8-sig", "utf-16", *CODE_PAGES]
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=among)
    scores = {_usual_name(each["encoding"] or "utf-8"): each["confidence"] for each in found}
    best = next(iter(scores))
    if best.startswith("utf"):
        return best, False
    if sample.decode(best, "replace") == sample.decode("cp1252", "replace"):
        return "cp1252", False
    return "cp1252" if WESTERN_ODDS * scores.get("cp1252", 0) > scores[best] else best, True


def _usual_name(encoding: str) -> str:
    return codecs.lookup(encoding).name.removesuffix("-sig")
