"""The plain install has no torch. What needs it says so in one line, before it imports torch."""

from collections.abc import Callable
from importlib.util import find_spec


def has_torch() -> bool:
    return find_spec("torch") is not None


def require_torch(purpose: str, error: Callable[[str], Exception] = ImportError) -> None:
    """Raise `error` with a message that names the extra, unless torch is installed."""
    if not has_torch():
        raise error(f"{purpose} needs PyTorch: install gauge3d with its `torch` extra, or run `pip install torch`")
