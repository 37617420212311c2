"""Fill the placeholders of a recipe's texts, such as {reference} and {frame:04}."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from string import Formatter
from typing import Any

from gauge3d.errors import InputError

# Those that gauge3d fills itself.
BUILT_IN = ("reference", "bitstream", "decoded", "folder", "content", "codec", "rate", "python")
OF_SEQUENCES = ("frame", "first", "count", "fps")


class EveryFrame:
    """The frame of a codec that takes a whole sequence. {frame:04} becomes %04d, as such codecs expect."""

    def __format__(self, form: str) -> str:
        return f"%{form.removesuffix('d')}d"


class Placeholders:
    """Values by name. The names that are used are added to `used`."""

    def __init__(self, values: Mapping[str, Any], used: set[str]) -> None:
        self.values, self._used = dict(values), used

    def changed(self, **values: Any) -> "Placeholders":
        return Placeholders(self.values | values, self._used)

    def text(self, template: str) -> str:
        try:
            return "".join(
                literal + ("" if name is None else self._formatted(name, form or ""))
                for literal, name, form, _ in Formatter().parse(template)
            )
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"{template!r} cannot be filled in: {error}; write {{{{ and }}}} for braces") from None

    def arguments(self, templates: Sequence[str]) -> list[str]:
        """An argument that is only the placeholder of a list stands for all its items, which may have placeholders."""
        arguments = []
        for template in templates:
            if isinstance(items := self.values.get(template[1:-1]), list) and template[0] + template[-1] == "{}":
                self._used.add(template[1:-1])
                arguments += [self.text(item) if isinstance(item, str) else _plain(item) for item in items]
            else:
                arguments.append(self.text(template))
        if any("\0" in argument for argument in arguments):
            raise InputError("an argument cannot hold a null character")
        return arguments

    def _formatted(self, name: str, form: str) -> str:
        if name not in self.values:
            meant = get_close_matches(name, list(self.values), 1)
            hint = f"did you mean {{{meant[0]}}}?" if meant else "give it in a table of values or rates"
            raise InputError(f"{{{name}}} has no value; " + ("give it under frames" if name in OF_SEQUENCES else hint))
        self._used.add(name)
        if isinstance(value := self.values[name], list):
            raise InputError(f"{{{name}}} is a list, so it must be a whole argument of a command")
        return format(value, form) if form else _plain(value)


def _plain(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else format(value)
