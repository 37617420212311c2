"""Whether this process may be a fork, in which the threads that a library started in the parent are gone."""

import os
import sys

_FIRST_PROCESS = os.getpid()


def is_child() -> bool:
    # A pool's worker may be the first to import this module, after its parent has used the library directly.
    pools = sys.modules.get("multiprocessing")
    return os.getpid() != _FIRST_PROCESS or (pools is not None and pools.parent_process() is not None)
