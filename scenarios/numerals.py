"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Mark = Literal[".", ","] | None  # the decimal mark of a file; None where nothing shows it

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _plain_signs(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    text = _plain_signs(text)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def decimal_mark(texts: Iterable[str]) -> Mark:
    """The mark of most numbers that can be read in one way only."""
    sure = [text for text in texts if _PLAIN.fullmatch(text) and not _EITHER.fullmatch(text)]
    points, commas = (sum(mark in text for text in sure) for mark in ".,")
    return "," if commas > points else "." if points else None


def parse_number(text: str, mark: Mark) -> float:
    """A finite number, or a ValueError that says what is wrong with the text."""
    text = _plain_signs(text)
    if _EITHER.fullmatch(text):
        if (mark or ".") not in text:
            raise ValueError("may hold a decimal mark or a thousands mark. Write it without either")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise ValueError("is not a finite number")
    return value
