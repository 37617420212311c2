"""Say what to write where a kernel treats a value for each lane as one number. Numba's own message lists signatures."""

import re
from typing import Any, cast

from gauge3d.compute.kernel import KernelError

_BRANCH = (
    "lanes may disagree, so `if`, `while`, `and`, `or` and `not` cannot test their values. Choose with "
    "`lanes.where(mask, a, b)`, combine masks with `&`, `|` and `~`, or branch with `if lanes.some(mask):`"
)
# By the name of the built-in function that Numba could not apply to a `Vector`.
_ADVICE = {
    "bool|not_|truth": _BRANCH,
    "min|max": "write `lanes.minimum(a, b)` or `lanes.maximum(a, b)`",
    "abs": "write `absolute(value)`, from `gauge3d.compute.math.elementary`",
    "neg|invert|int|float|float32|float64|int64": "convert with `lanes.i64`, `lanes.f32` or `lanes.f64`",
    "range": "all lanes share a loop: run it to `lanes.first(lanes.greatest(count))`, and mask with `lanes.where`",
    "i?floordiv|i?mod": "`//` and `%` on lanes take integers; convert with `lanes.i64`",
    "i?pow": "multiply out the power",
    "sqrt": "write `lanes.sqrt(value)`",
    "exp|log|log2|atan2|arctan2": "write `decay`, `log2` or `angle`, from `gauge3d.compute.math.elementary`",
}
_FAILED_CALL = re.compile(r"Function\(<[^>]*?(\w+)'?>\)|class\((\w+)\)")


def explained(error: Any) -> Exception:
    """A `KernelError` with advice, or Numba's `TypingError` itself if there is none."""
    call = _FAILED_CALL.search(str(error))
    if call and "Vector(" in str(error) and error.loc is not None:
        for names, advice in _ADVICE.items():
            if re.fullmatch(names, call[1] or call[2]):
                return KernelError(f"{error.loc.filename}:{error.loc.line}: {advice}")
    return cast(Exception, error)
