"""Text as lines of numbers, for every text format."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import get_device
from gauge3d.errors import InputError
from gauge3d.formats import tokeniser
from gauge3d.formats.limits import check_points, malformed, truncated
from gauge3d.formats.tokeniser import HARD, JOINED, NUMBER, WORD, word_code

_LINE = re.compile(rb"[^\r\n]{0,4096}")
_DECIMAL = re.compile(rb"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Lines:
    """Some of a file's lines. Index it with a slice or an array to choose among them."""

    content: NDArray[np.uint8]  # the whole file
    origin: int  # the byte from which `offsets` count
    values: NDArray[np.float64]  # of all the file's tokens
    kinds: NDArray[np.uint8]
    only_numbers: bool
    first: NDArray[np.int64]  # each line's first token
    end: NDArray[np.int64]  # the token after its last
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Lines":
        return replace(self, first=self.first[chosen], end=self.end[chosen], offsets=self.offsets[chosen])

    @property
    def widths(self) -> NDArray[np.int64]:
        return self.end - self.first

    def begin_with(self, word: str) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.values[self.first] == word_code(word)
        found[found] = self.kinds[self.first[found]] == WORD
        return found

    def text(self, line: int) -> bytes:
        match = _LINE.match(self.content.data, self.origin + int(self.offsets[line]))
        return match[0].strip() if match else b""

    def describe(self, line: int) -> str:
        """A line's number in the file, and its text."""
        before = self.content[: self.origin + self.offsets[line]]
        number = 1 + (np.count_nonzero(before == 10) or np.count_nonzero(before == 13))
        return f"line {number}, {self.text(line).decode(errors='replace')[:80]!r},"

    def refusal(self, line: int, cause: str) -> InputError:
        return malformed(f"{self.describe(line)} {cause}")

    def require(self, good: NDArray[np.bool_], cause: str) -> None:
        if not good.all():
            raise self.refusal(int(good.argmin()), cause)

    def require_none(self) -> None:
        if len(self):
            raise self.refusal(0, "is beyond what the header declares")

    def require_end(self, needed: NDArray[np.int64], exactly: bool = False) -> None:
        """Refuse a line whose tokens end before `needed`. If it is the last of the file, the file was cut."""
        good = self.end == needed if exactly else self.end >= needed
        if not good.all():
            line = int(good.argmin())
            if self.end[line] == len(self.values) < needed[line]:
                raise truncated(f"{self.describe(line)} is incomplete")
            held, expected = self.end[line] - self.first[line], needed[line] - self.first[line]
            raise self.refusal(line, f"has {held} values where {expected} are expected")

    def numbers(self, tokens: NDArray[np.int64]) -> NDArray[np.float64]:
        """The values of tokens of these lines, which must be numbers."""
        if not self.only_numbers:
            self._require_of(tokens, self.kinds[tokens] % JOINED == NUMBER, "has a value that is not a number")
        return self.values[tokens]

    def integers(self, tokens: NDArray[np.int64]) -> NDArray[np.int64]:
        values = self.numbers(tokens)
        whole = values.astype(np.int32)
        self._require_of(tokens, whole == values, "has a count or an index that is not a whole number")
        return whole.astype(np.int64)

    def _require_of(self, tokens: NDArray[np.int64], good: NDArray[np.bool_], cause: str) -> None:
        if not good.all():
            raise self.refusal(int(np.searchsorted(self.first, tokens[~good][0], "right")) - 1, cause)

    def columns(self, start: int, stop: int) -> NDArray[np.float64]:
        """(lines, stop - start) numbers from each line."""
        self.require_end(self.first + stop)
        return self.numbers(self.first[:, None] + np.arange(start, stop))

    def table(self, width: int) -> NDArray[np.float64]:
        """(lines, width) numbers, which must be all that the lines hold. A view where possible."""
        self.require_end(self.first + width, exactly=True)
        if len(self) and self.end[-1] - self.first[0] == width * len(self):
            span = slice(self.first[0], self.end[-1])
            if self.only_numbers or not self.kinds[span].any():
                return self.values[span].reshape(-1, width)
        return self.columns(0, width)


def split_lines(
    content: NDArray[np.uint8],
    origin: int = 0,
    delimiter: bytes = b"",
    point: bytes = b".",
    whole_fields: bool = False,
    most_points: int = 0,
) -> Lines:
    """The lines from byte `origin` on, less blank ones and comments.

    Blanks and `delimiter` part the tokens. With `whole_fields`, as in CSV, only `delimiter` does. Up to `most_points`
    of the lines are points, and too many are refused before memory is taken for them.
    """
    classes = np.full(256, tokeniser.LETTER, np.uint8)
    classes[list(b' \t\v\f"\0\x1a')] = tokeniser.BLANK
    classes[list(b"\r\n")] = tokeniser.NEWLINE
    classes[list(delimiter)] = tokeniser.DELIMITER
    if not whole_fields:
        classes[ord("#")] = tokeniser.COMMENT
    syntax = tokeniser.Syntax(classes, ord(point), whole_fields)
    text = content[origin:]
    device, blocks = get_device("cpu"), -(-len(text) // tokeniser.BLOCK)
    counts = np.zeros((blocks + 1, 2), np.int64)
    device.launch(tokeniser.count_tokens, blocks, text, syntax, counts)
    starts = counts.cumsum(axis=0)
    lines, tokens = starts[-1]
    check_points(max(min(int(lines), most_points), 1))
    values, kinds, flags = np.empty(tokens), np.empty(tokens, np.uint8), np.empty(blocks, np.int64)
    first, offsets = np.empty(lines + 1, np.int64), np.empty(lines, np.int64)
    first[-1] = tokens
    out = values, kinds, first, offsets, flags
    device.launch(tokeniser.write_tokens, blocks, text, syntax, tokeniser.powers_of_ten(), starts, out)
    seen = int(np.bitwise_or.reduce(flags))
    if seen & 1 << HARD:
        hard = np.flatnonzero(kinds % JOINED == HARD)
        matches = (_DECIMAL.match(text.data, int(start)) for start in values[hard])
        values[hard] = [float(match[0].replace(point, b".").split(b",")[0]) for match in matches if match]
        kinds[hard] -= HARD - NUMBER
    return Lines(content, origin, values, kinds, not seen & ~(1 << NUMBER | 1 << HARD), first[:-1], first[1:], offsets)
