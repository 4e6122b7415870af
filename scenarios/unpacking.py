"""Opening a user's file, plain or gzipped."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from scenarios.errors import InputError


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes. Damage shows only as they are read, so the whole block is guarded."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is cut off or damaged ({error}).") from None
