"""From the bytes of a text file, compressed or not, to UTF-8."""

import codecs
import gzip
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

# What Windows saves in. Among all that chardet knows, a few labels are too little to choose by.
CODE_PAGES = [f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 932)] + ["gb18030"]
USUAL = ("utf-8", "utf-16", "cp1252")
# A few Italian or English labels can score twice as well in another code page as in their own.
ODDS = {"Windows-1252": 3}
CHUNK_BYTES = 2**18
TELLING_CHUNKS = 4
BREAKS = bytes.maketrans(b'\r,;\t"', b"\n" * 5)


class Text(NamedTuple):
    path: Path
    encoding: str
    doubtful: bool = False  # whether that is a guess, and none of the usual ones

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> Self:
        cells = [] if encoding else _cells_beyond_ascii(cls(path, "utf-8"))
        encoding = codecs.lookup(encoding or _guess(cells)).name.removesuffix("-sig")
        if encoding in USUAL or not cells:
            return cls(path, encoding)
        doubtful = any(
            c.decode(encoding, "replace") != c.decode("cp1252", "replace") for c in cells
        )
        return cls(path, encoding if doubtful else "cp1252", doubtful)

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


def _guess(cells: list[bytes]) -> str:
    import chardet

    among = ["utf-8", "utf-8-sig", "utf-16", *CODE_PAGES]
    found = chardet.detect_all(b" ".join(cells), ignore_threshold=True, include_encodings=among)
    best = max(found, key=lambda each: each["confidence"] * ODDS.get(str(each["encoding"]), 1))
    return best["encoding"] or "utf-8"
