"""The C interface, as a program in another language would call it."""

import ctypes
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mdcrbm import _core

PACKAGE = Path(_core.__file__).parent
LABELS, NUMBERS, SECONDS = range(3)


class Column(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("kind", ctypes.c_int), ("labels", ctypes.c_int32))


class Agents:
    """The rows of a frame, as one query of the C interface."""

    def __init__(self, path, frame):
        self.library = ctypes.CDLL(
            str(next(chain(*map(PACKAGE.glob, ["libmdcrbm.*", "mdcrbm.dll"]))))
        )
        self.library.mdcrbm_error.restype = ctypes.c_char_p
        self.library.mdcrbm_key_of_text.restype = ctypes.c_uint64
        self.model = self.get(ctypes.c_void_p, "load", bytes(path))
        self.rows = [ctypes.c_int64(row) for row in range(len(frame))]
        self.query = self.get(
            ctypes.c_void_p, "query_new", self.model, ctypes.c_int64(len(frame)), 2
        )
        count = self.library.mdcrbm_columns(self.model)
        self.columns = [self.get(Column, "describe_column", self.model, i) for i in range(count)]
        self.names = [column.name.decode() for column in self.columns]
        for row, (_, cells) in zip(self.rows, frame.astype(object).iterrows(), strict=True):
            key = self.library.mdcrbm_key_of_text(str(cells["id"]).encode())
            self.call("set_key", self.query, row, ctypes.c_uint64(key))
            for name, cell in cells.drop("id").dropna().items():
                self.set(row, self.names.index(name), cell)

    def call(self, name, *arguments):
        assert getattr(self.library, f"mdcrbm_{name}")(*arguments) == 0, self.library.mdcrbm_error()

    def get(self, kind, name, *arguments):
        self.call(name, *arguments, ctypes.byref(found := kind()))
        return found

    def spell(self, column, cell):
        """A cell of a frame, as the interface has it."""
        if self.columns[column].kind == SECONDS:
            return pd.Timedelta(cell + ":00").total_seconds()
        if self.columns[column].kind == NUMBERS:
            return float(cell)
        return str(cell).lower() if isinstance(cell, bool) else str(cell)

    def set(self, row, column, cell):
        if isinstance(cell := self.spell(column, cell), str):
            label = self.get(ctypes.c_int32, "find_label", self.model, column, cell.encode())
            self.call("set_label", self.query, row, column, label)
        else:
            self.call("set_number", self.query, row, column, ctypes.c_double(cell))

    def read(self, row, column):
        if self.columns[column].kind != LABELS:
            return self.get(ctypes.c_double, "get_number", self.query, row, column).value
        label = self.get(ctypes.c_int32, "get_label", self.query, row, column)
        return self.get(ctypes.c_char_p, "label_text", self.model, column, label).value.decode()

    def assert_draws(self, seed, expected, names=None):
        self.call("sample", self.query, ctypes.c_uint64(seed))
        for name in names or self.names:
            i = self.names.index(name)
            found = [self.read(row, i) for row in self.rows]
            np.testing.assert_equal(
                found, [self.spell(i, c) for c in expected[name].tolist()], name
            )

    def assert_answers(self, expected, name, *arguments):
        found = np.empty(expected.shape)
        self.call(
            name,
            self.query,
            *arguments,
            ctypes.c_void_p(found.ctypes.data),
            ctypes.c_size_t(found.size),
        )
        np.testing.assert_array_equal(found, expected)
