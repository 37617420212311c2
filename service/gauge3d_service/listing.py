"""Pages of lists and searches in them, for jobs and sweeps alike."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

from gauge3d.sweep.plan import label

Item = TypeVar("Item")

_MOST_SEARCHED = 2000  # In one request, so that a search for what is not there stays quick.


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$", description="The `next_cursor` of the page before.")
    search: str = Field("", max_length=1024, description="Words that must all be in the id or the names, in any case.")

    def matches(self, texts: Iterable[str | None]) -> bool:
        whole = label("\n".join(filter(None, texts))).casefold() if self.search else ""
        return all(word in whole for word in label(self.search).casefold().split())

    def of(
        self,
        team: str,
        newest: Callable[[str, int, int | None], list[tuple[str, int]]],
        find: Callable[[str], Item | None],
    ) -> tuple[list[Item], str | None]:
        """The items that `find` gives for the ids from the cursor on, and the cursor of the next page."""
        items: list[Item] = []
        before = None if self.cursor is None else int(self.cursor)
        rows = newest(team, _MOST_SEARCHED + 1, before)
        for item_id, number in rows[:_MOST_SEARCHED]:
            if (item := find(item_id)) is not None:
                if len(items) == self.limit:
                    return items, str(before)
                items.append(item)
            before = number
        return items, str(before) if len(rows) > _MOST_SEARCHED else None
