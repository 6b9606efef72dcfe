"""The file from which an interrupted fit goes on. It holds plain arrays and JSON, and no rows."""

import hashlib
import json
import time
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError
from .._io.writing import FilePath, check_destination, replacing

type Arrays = dict[str, NDArray[Any]]

FORMAT = "mdcrbm checkpoint 1"
SECONDS_BETWEEN_SAVES = 5


class Checkpoint:
    def __init__(self, path: FilePath) -> None:
        """Refuses a foreign file at once, before any work is done."""
        self.name, self.path = path, check_destination(path)
        self.digests: dict[str, str] = {}
        self.saved_at = -np.inf
        self.found = self._read() if self.path.exists() else None

    def resume(self, origin: Mapping[str, object]) -> tuple[dict[str, Any], Arrays] | None:
        """`origin` names everything that the fit depends on."""
        self.digests = {name: _digest(value) for name, value in origin.items()}
        if self.found is None:
            return None
        header, arrays = self.found
        for name, digest in self.digests.items():
            if header["origin"].get(name) != digest:
                raise InputError(
                    f"The checkpoint {self.name} is from a fit with other {name}. "
                    "Repeat that fit as it was, or delete the file to start afresh."
                )
        return header["progress"], arrays

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, progress: Mapping[str, object], arrays: Arrays) -> None:
        header = json.dumps({"format": FORMAT, "origin": self.digests, "progress": progress})
        with replacing(self.path) as file:
            contents: dict[str, Any] = {"header": np.frombuffer(header.encode(), np.uint8)} | arrays
            np.savez(file, **contents)
        self.saved_at = time.monotonic()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _read(self) -> tuple[dict[str, Any], Arrays]:
        try:
            with self.path.open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] == FORMAT:
                return header, arrays
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, AttributeError):
            pass
        raise InputError(
            f"{self.name} exists, and is not a whole checkpoint of this release. "
            "Choose another name, or delete it."
        )


def _digest(value: object) -> str:
    text = json.dumps(value, default=lambda each: np.asarray(each).tolist())
    return hashlib.sha256(text.encode()).hexdigest()
