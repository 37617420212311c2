"""Files inside gzip or zstd."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator

from gauge3d.formats.declared import check_declared
from gauge3d.formats.limits import MAX_BYTES, MAX_HEADER, check_limit, malformed, truncated

_GZIP = b"\x1f\x8b\x08"
_MAGIC = re.compile(_GZIP + rb"|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_PIECE = 1 << 22
_ZSTD_STEP = 1 << 11  # zstd expands some 32,000 times at most, so one step gives no more than 64 MiB.
# Real content expands far less than this. What expands more is measured before memory is taken for it.
_PLAUSIBLE_RATIO, _ALWAYS_KEPT = 100, 1 << 26


def plain_name(name: str) -> str:
    return re.sub(r"(?i)\.(gz|gzip|zstd?)$", "", name)


def is_compressed(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def decompress_head(content: memoryview) -> bytes:
    """As much as may hold a header. Refuses a header that declares too much."""
    head = bytearray()
    for piece in _pieces(content):
        head += piece[:MAX_HEADER]
        if len(head) >= MAX_HEADER:
            check_declared(bytes(head))
            break
    return bytes(head[:MAX_HEADER])


def decompress(content: memoryview) -> bytearray:
    decompress_head(content)
    whole, plausible = bytearray(), max(_PLAUSIBLE_RATIO * len(content), _ALWAYS_KEPT)
    for piece in _pieces(content):
        if len(whole) <= plausible < len(whole) + len(piece):
            for _ in _pieces(content):
                pass
        whole += piece
    return whole


def _pieces(content: memoryview) -> Iterator[bytes]:
    size = 0
    for piece in _gunzip(content) if content[:3] == _GZIP else _unzstd(content):
        size += len(piece)
        check_limit(size, MAX_BYTES, "bytes or more once decompressed")
        yield piece


def _gunzip(content: memoryview) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while piece := stream.read(_PIECE):
                yield piece
    except EOFError:
        raise truncated("the gzip stream ends early") from None
    except (OSError, zlib.error) as error:
        raise malformed(f"the gzip stream is damaged: {error}") from None


def _unzstd(content: memoryview) -> Iterator[bytes]:
    import zstandard

    # Of the library's interfaces, only this one tells a frame that ends from one that is cut off.
    position, decompressor = 0, zstandard.ZstdDecompressor(max_window_size=1 << 31)
    try:
        check_limit(zstandard.frame_content_size(bytes(content[:18])), MAX_BYTES, "bytes once decompressed")
        while position < len(content):
            frame = decompressor.decompressobj()
            while not frame.eof:
                step = content[position : position + _ZSTD_STEP]
                if len(step) == 0:
                    raise truncated("the zstd stream ends early")
                yield frame.decompress(step)
                position += len(step)
            position -= len(frame.unused_data)
    except zstandard.ZstdError as error:
        raise malformed(f"the zstd stream is damaged: {error}") from None
