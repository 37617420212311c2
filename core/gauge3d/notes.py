"""Notes: what a reader must know to trust a score.

Whatever finds such a thing words it once, and the note then travels unchanged to every report.
"""

from typing import TypedDict


class Note(TypedDict):
    """Programs match on `code`; `detail` is for people."""

    code: str
    detail: str
