"""MRML nodes to and from the plain records of `worker.exchange`. This is the only code that knows RAS."""

from typing import Any

Node = Any  # MRML classes carry no annotations
