"""Count the memory that a prepared reference holds."""


def array_bytes(root: object) -> int:
    """The bytes of all the arrays reachable through containers and gauge3d's own objects, each counted once."""
    seen: set[int] = set()
    waiting, total = [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict | list | tuple):
            waiting += item.values() if isinstance(item, dict) else item
        elif hasattr(item, "nbytes"):
            total += item.nbytes
        elif type(item).__module__.startswith("gauge3d.") and not type(item).__module__.startswith("gauge3d.compute"):
            waiting += vars(item).values()
    return total
