"""The kernels that split text into lines and numbers. They run on the CPU only.

Text is cut into blocks, and a line belongs to the block in which it starts. One pass counts each block's lines and
tokens, and a second writes them in place. Lines without tokens are left out.
"""

from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.kernel import Array, inline, kernel

BLOCK = 1 << 16

# What a byte is.
BLANK, LETTER, NEWLINE, DELIMITER, COMMENT = range(5)
# What a token is. The value of a WORD is its `word_code`, and that of a HARD number is where it starts.
NUMBER, WORD, EMPTY, HARD = range(4)
# Added to the kind of a token that follows a delimiter, unless the delimiters part whole fields.
JOINED = 4

_ONES = 0x0101010101010101
_POWERS = 250
_FULL = 10**17
_NAN, _INF, _INFINITY = (int.from_bytes(word) for word in (b"nan", b"inf", b"infini"))


class Syntax(NamedTuple):
    classes: NDArray[np.uint8]  # (256,)
    point: int  # the decimal mark
    whole_fields: bool  # blanks do not end a token


def word_code(word: str) -> int:
    """The value of a token that is not a number: its first six letters, in lower case."""
    return int.from_bytes(word.encode()[:6])


@cache
def powers_of_ten() -> NDArray[np.float64]:
    """Each as the nearest float64, and what that lacks."""
    exact = (Fraction(10) ** exponent for exponent in range(-_POWERS, _POWERS + 1))
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


@inline
def _byte(text: Array, i: int) -> Any:
    return np.int64(text[i]) if i < len(text) else np.int64(10)


@inline
def _class(text: Array, i: int, syntax: Syntax) -> Any:
    return np.int64(syntax.classes[_byte(text, i)])


@inline
def _first_line(text: Array, block: int, stop: int, syntax: Syntax) -> int:
    i = block * BLOCK
    while 0 < i < stop and _class(text, i - 1, syntax) != NEWLINE:
        i += 1
    return i


@inline
def _count_plain_lines(text: Array, start: int, stop: int) -> tuple[int, int, int]:
    """Count eight bytes at a time, as far as there are only decimals, each with one space or line feed after it.

    Gives the end of the last whole line of that kind, and the lines and tokens up to there.
    """
    i, lines, tokens, after_gap = start, 0, 0, 1
    while i + 8 <= stop:
        word: Any = 0
        for k in range(8):
            word |= np.int64(text[i + k]) << 8 * k
        feeds, spaces = _bytes_from(word, 10) & ~_bytes_from(word, 11), _bytes_from(word, 32) & ~_bytes_from(word, 33)
        digits = _bytes_from(word, 48) & ~_bytes_from(word, 58) | _bytes_from(word, 45) & ~_bytes_from(word, 47)
        gaps = feeds | spaces
        if word & _ONES << 7 or gaps | digits != _ONES or gaps & (gaps << 8 | after_gap):
            break
        lines, tokens, after_gap = lines + _sum_bytes(feeds), tokens + _sum_bytes(gaps), gaps >> 56
        i += 8
    while i > start and text[i - 1] != 10:
        i -= 1
        tokens -= 1 if text[i] == 32 else 0
    return i, lines, tokens


@inline
def _bytes_from(word: int, least: int) -> Any:
    """1 in each byte of a word of ASCII that is `least` or more."""
    return np.int64(np.uint64(word) + np.uint64((128 - least) * _ONES)) >> 7 & _ONES


@inline
def _sum_bytes(word: int) -> Any:
    return np.int64(np.uint64(word) * np.uint64(_ONES)) >> 56


@kernel(grain=2)
def count_tokens(block: int, text: Array, syntax: Syntax, counts: Array) -> None:
    stop = min((block + 1) * BLOCK, len(text))
    i = _first_line(text, block, stop, syntax)
    lines = tokens = 0
    sticky = 1 if syntax.whole_fields else 0
    if not sticky:
        i, lines, tokens = _count_plain_lines(text, i, stop)
    while i < stop:
        line_start = tokens
        while True:
            field_start, inside = tokens, 0
            found = _class(text, i, syntax)
            while found <= LETTER:
                tokens += found & ~inside
                inside = found | (inside & sticky)
                i += 1
                found = _class(text, i, syntax)
            if found != DELIMITER:
                break
            tokens += tokens == field_start
            i += 1
        while _class(text, i, syntax) != NEWLINE:
            i += 1
        lines += tokens > line_start
        i += 1
    counts[block + 1, 0], counts[block + 1, 1] = lines, tokens


@inline
def _halves(value: float) -> tuple[float, float]:
    scaled = value * 134217729.0
    high = scaled - (scaled - value)
    return high, value - high


@inline
def _scale(digits: int, tail: float, exponent: int, powers: Array) -> tuple[float, bool]:
    """(digits + tail) * 10^exponent, and whether it is sure to be correctly rounded."""
    high = float(digits)
    if digits <= 1 << 53 and -22 <= exponent <= 22:  # Both are exact, so there is one rounding.
        return (high * powers[_POWERS + exponent, 0] if exponent >= 0 else high / powers[_POWERS - exponent, 0]), True
    if abs(exponent) > _POWERS:
        return 0.0, False
    # Dekker's product gives some 100 bits, which settles all but the numbers next to a tie.
    low, power = float(digits - int(high)) + tail, powers[_POWERS + exponent, 0]
    product = high * power
    a, b = _halves(high)
    c, d = _halves(power)
    rest = (((a * c - product) + a * d + b * c) + b * d) + (high * powers[_POWERS + exponent, 1] + low * power)
    doubt = product * 1e-28
    return product + rest, product + (rest + doubt) == product + (rest - doubt)


@inline
def _number(text: Array, i: int, point: int, powers: Array) -> tuple[float, int, int]:
    """The value and kind of the unsigned number that starts here, and where it ends."""
    start, digits, exponent, tail, weight = i, 0, 0, 0.0, 1.0
    digit = _byte(text, i) - 48
    while 0 <= digit <= 9:
        if digits < _FULL:
            digits = digits * 10 + digit
        else:
            weight *= 0.1
            tail += digit * weight
            exponent += 1
        i += 1
        digit = _byte(text, i) - 48
    if digit + 48 == point:
        start += 1
        i += 1
        digit = _byte(text, i) - 48
        while 0 <= digit <= 9:
            if digits < _FULL:
                digits = digits * 10 + digit
                exponent -= 1
            else:
                weight *= 0.1
                tail += digit * weight
            i += 1
            digit = _byte(text, i) - 48
    if i == start:
        return 0.0, WORD, i
    if (digit + 48) | 32 == 101:
        sign = _byte(text, i + 1)
        i += 2 if sign == 43 or sign == 45 else 1
        start, written = i, 0
        while 48 <= _byte(text, i) <= 57:
            written = min(written * 10 + _byte(text, i) - 48, 1 << 40)
            i += 1
        if i == start:
            return 0.0, WORD, i
        exponent += -written if sign == 45 else written
    value, sure = _scale(digits, tail, exponent, powers)
    return value, NUMBER if sure else HARD, i


@inline
def _word(text: Array, i: int, syntax: Syntax) -> int:
    code = 0
    for j in range(i, i + 6):
        if _class(text, j, syntax) != LETTER or _byte(text, j) == 40:  # Microsoft's C prints "nan(ind)".
            break
        code = code << 8 | _byte(text, j) | 32
    return code


@inline
def _token(text: Array, start: int, syntax: Syntax, powers: Array) -> tuple[float, int, int]:
    """The value and kind of the token that starts here, and where it ends."""
    sign = _byte(text, start)
    unsigned = start + ((sign == 45) | (sign == 43))
    value, kind, i = _number(text, unsigned, syntax.point, powers)
    found = _class(text, i, syntax)
    while found == LETTER or (found == BLANK and syntax.whole_fields):
        if found == LETTER:
            kind = WORD
        i += 1
        found = _class(text, i, syntax)
    if found == COMMENT and _byte(text, i - 1) == syntax.point:  # Microsoft's older C prints "1.#INF".
        kind = WORD
    if kind == HARD:
        return float(start), kind, i
    if kind == WORD:
        code = _word(text, unsigned, syntax)
        if code != _NAN and code != _INF and code != _INFINITY:
            return float(_word(text, start, syntax)), WORD, i
        value, kind = np.nan if code == _NAN else np.inf, NUMBER
    return -value if sign == 45 else value, kind, i


@kernel(grain=1)
def write_tokens(block: int, text: Array, syntax: Syntax, powers: Array, starts: Array, out: Any) -> None:
    values, kinds, first, offsets, flags = out
    stop = min((block + 1) * BLOCK, len(text))
    i = _first_line(text, block, stop, syntax)
    line, token, seen = starts[block, 0], starts[block, 1], 0
    while i < stop:
        offset, line_start, field_start, joined = i, token, token, 0
        while True:
            found = _class(text, i, syntax)
            if found == LETTER:
                value, kind, i = _token(text, i, syntax, powers)
                values[token], kinds[token] = value, kind | joined
                token, joined, seen = token + 1, 0, seen | 1 << kind
            elif found == BLANK:
                i, joined = i + 1, 0
            elif found == DELIMITER:
                if token == field_start:
                    values[token], kinds[token] = np.nan, EMPTY | joined
                    token, seen = token + 1, seen | 1 << EMPTY
                i, field_start, joined = i + 1, token, 0 if syntax.whole_fields else JOINED
            else:
                break
        while _class(text, i, syntax) != NEWLINE:
            i += 1
        if token > line_start:
            first[line], offsets[line] = line_start, offset
            line += 1
        i += 1
    flags[block] = seen
