"""Progress bars on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gauge3d


@contextmanager
def progress_bar(total: int | None, unit: str, label: str | None = None) -> Iterator[Callable[..., None]]:
    """Gives a function to call with the number done so far, and optionally a new total."""
    if not sys.stderr.isatty():
        yield lambda done, total=None: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, desc=label, leave=False) as bar:

        def advance(done: int, total: int | None = None) -> None:
            bar.total = total or bar.total
            bar.update(done - bar.n)

        yield advance


@contextmanager
def client_with_bar(url: str) -> Iterator["gauge3d.Client"]:
    with progress_bar(None, "file", "uploading") as advance, gauge3d.Client(url, advance) as client:
        yield client
