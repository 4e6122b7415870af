"""Progress bars and notes, on standard error."""

from collections.abc import Callable, Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def note(text: str) -> None:
    """Tell the user something. The text is never read as markup."""
    console.print(text)


def progress[T](
    items: Iterable[T], label: str, total: int, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    """Pass the items through, behind a bar. Their sizes add up to `total`."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, refresh_per_second=2, disable=total == 0) as bar:
        task = bar.add_task(label, total=total)
        for item in items:
            yield item
            bar.advance(task, size(item))
