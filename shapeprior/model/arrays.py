"""The schema's kind for arrays. The manifest holds a name, and the archive a `.npy` file of that name."""

import io
import math
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import numpy as np

from shapeprior.model.kinds import Members, require


@dataclass(frozen=True)
class Array:
    dtype: str
    shape: tuple[int | None, ...]  # None stands for any length but 0
    low: float
    high: float

    def read(self, value: Any, place: str, members: Members) -> np.ndarray:
        require(type(value) is str and value in members, place, "the name of an array that nothing else uses")
        # Each is used once, or a small file could fill the memory. So could a header that `np.load` believed.
        buffer = io.BytesIO(members.pop(value))
        np.lib.format.read_magic(buffer)
        try:
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
        except (SyntaxError, TokenError, TypeError) as error:  # numpy passes on what Python's parser raises
            raise ValueError(f"{value} has no valid header") from error
        require(dtype == self.dtype, place, f"{self.dtype}, not {dtype}")
        values = np.frombuffer(buffer.read(), dtype)
        fits = len(shape) == len(self.shape) and all(
            wanted in (None, found) for wanted, found in zip(self.shape, shape, strict=True)
        )
        require(fits and 0 < values.size == math.prod(shape), place, f"a whole array of the shape {self.shape}")
        in_range = self.low <= float(values.min()) and float(values.max()) <= self.high
        require(in_range, place, f"numbers from {self.low:g} to {self.high:g}")
        return values.reshape(shape, order="F" if is_fortran else "C").copy()

    def write(self, value: np.ndarray, place: str, members: Members) -> str:
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, np.ascontiguousarray(value, self.dtype), (1, 0), allow_pickle=False)
        members[f"{place}.npy"] = buffer.getvalue()
        return f"{place}.npy"
