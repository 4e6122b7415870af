"""The one reader of XML: a stream of start tags, with entities refused."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from scenarios.errors import InputError
from scenarios.unpacking import unpacked

MAX_DEPTH = 64
MAX_TAG_BYTES = 16 << 20
_FARTHEST_M = 1e9
_BLOCK_BYTES = 1 << 18
_CUT_OFF = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}


class Tag(NamedTuple):
    """A start tag, and where it stands."""

    name: str
    attributes: dict[str, str]
    depth: int  # the root's is 0
    path: Path
    line: int

    def error(self, cause: str) -> InputError:
        """An error at this tag."""
        return InputError(f"{self.path}, line {self.line}: <{self.name}> {cause}.")

    def text(self, key: str) -> str:
        """An attribute that must be there."""
        if key not in self.attributes:
            raise self.error(f"has no {key}")
        return self.attributes[key]

    def number(self, key: str) -> float:
        """An attribute that must be a finite number."""
        text = self.text(key)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f'has {key}="{text[:40]}", which is not a number')
        return value

    def points(self, key: str) -> NDArray[np.float64]:
        """An attribute that holds SUMO's `x,y[,z] x,y[,z] ...`, as [point, x y]."""
        pairs = [point.split(",")[:2] for point in self.text(key).split()]
        try:
            xy = np.array(pairs, dtype=np.float64).reshape(len(pairs), 2)
        except ValueError:
            xy = np.array([[math.nan]])
        if not (np.abs(xy) < _FARTHEST_M).all():
            raise self.error(f"has a {key} that is not a list of x,y points")
        return xy


def tags(path: Path) -> Iterator[Tag]:
    """Every start tag of a plain or gzipped file, in constant memory."""
    parser = expat.ParserCreate()
    found: list[Tag] = []
    depth = 0

    def refuse(cause: str) -> InputError:
        return InputError(f"{path}, line {parser.CurrentLineNumber}: {cause}.")

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        found.append(Tag(name, attributes, depth, path, parser.CurrentLineNumber))
        depth += 1
        if depth > MAX_DEPTH:
            raise refuse(f"tags are nested deeper than the limit of {MAX_DEPTH}")

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def doctype(_: str, system: str | None, public: str | None, has_subset: int) -> None:
        if system or public or has_subset:
            raise refuse("XML entities and DTDs are never read. Remove the <!DOCTYPE>")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = doctype
    read_bytes = 0
    try:
        with unpacked(path) as file:
            while block := file.read(_BLOCK_BYTES):
                parser.Parse(block)
                read_bytes += len(block)
                if read_bytes - parser.CurrentByteIndex > MAX_TAG_BYTES:
                    raise refuse(f"one tag is over the limit of {MAX_TAG_BYTES >> 20} MB")
                yield from found
                found.clear()
        if not read_bytes:
            raise InputError(f"{path}: the file is empty.")
        parser.Parse(b"", True)
        yield from found
    except LookupError as error:
        raise refuse(str(error)) from None
    except expat.ExpatError as error:
        if error.code in _CUT_OFF:
            raise refuse(
                "the file is cut off before its closing tag. Was its writer stopped early? Write "
                "it again, or delete its last incomplete part and close it"
            ) from None
        raise refuse(f"not valid XML: {expat.ErrorString(error.code)}") from None
