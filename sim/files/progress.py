"""Progress bars and notes, on standard error."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def note(text: str) -> None:
    """Tell the user something. The text is never read as markup."""
    console.print(text)


def progress(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Pass the items through, behind a bar."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, refresh_per_second=2, disable=total == 0) as bar:
        yield from bar.track(items, total=total, description=label, update_period=0.5)
