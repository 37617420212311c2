"""Files inside gzip or zstd."""

import gzip
import io
import re
import zlib

from gauge3d.formats.limits import MAX_BYTES, check_limit, malformed, truncated

_GZIP = b"\x1f\x8b\x08"
_MAGIC = re.compile(_GZIP + rb"|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_PIECE = 1 << 24
_ZSTD_STEP = 1 << 13  # zstd expands some 32,000 times at most, so one step gives no more than 256 MiB.


def plain_name(name: str) -> str:
    return re.sub(r"(?i)\.(gz|gzip|zstd?)$", "", name)


def is_compressed(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def decompress(content: memoryview) -> bytearray:
    return _gunzip(content) if content[:3] == _GZIP else _unzstd(content)


def _append(whole: bytearray, piece: bytes) -> None:
    check_limit(len(whole) + len(piece), MAX_BYTES, "bytes or more once decompressed")
    whole += piece


def _gunzip(content: memoryview) -> bytearray:
    whole = bytearray()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while piece := stream.read(_PIECE):
                _append(whole, piece)
    except EOFError:
        raise truncated("the gzip stream ends early") from None
    except (OSError, zlib.error) as error:
        raise malformed(f"the gzip stream is damaged: {error}") from None
    return whole


def _unzstd(content: memoryview) -> bytearray:
    import zstandard

    # Of the library's interfaces, only this one tells a frame that ends from one that is cut off.
    whole, position, decompressor = bytearray(), 0, zstandard.ZstdDecompressor(max_window_size=1 << 31)
    try:
        check_limit(zstandard.frame_content_size(bytes(content[:18])), MAX_BYTES, "bytes once decompressed")
        while position < len(content):
            frame = decompressor.decompressobj()
            while not frame.eof:
                step = content[position : position + _ZSTD_STEP]
                if len(step) == 0:
                    raise truncated("the zstd stream ends early")
                _append(whole, frame.decompress(step))
                position += len(step)
            position -= len(frame.unused_data)
    except zstandard.ZstdError as error:
        raise malformed(f"the zstd stream is damaged: {error}") from None
    return whole
