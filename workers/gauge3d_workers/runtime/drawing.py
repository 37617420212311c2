"""Jobs that draw in place of scoring: an error map's files, or a shape for the web page's viewer."""

from collections.abc import Callable
from io import BytesIO

from gauge3d import InputError, Result
from gauge3d.errors import problem
from gauge3d.formats.loading import Input
from gauge3d.formats.reading import Reading
from gauge3d.formats.source import NamedFile
from gauge3d.pictures.shapes import shape_of, shape_of_errors
from gauge3d.scoring import Scorer
from gauge3d_workers.store.files import NO_ROOM, FileStore
from gauge3d_workers.store.records import Work

Drawn = dict[str, bytes]  # The content of each format.


def draw_input(file: NamedFile, role: str, reading: Reading) -> Drawn:
    """No metric is needed, so a file that cannot be scored can still be seen."""
    return {"shape": shape_of(Input(file, role, reading).take())}


def draw_map(work: Work, scorer: Scorer, reference: Callable[[], NamedFile], distorted: NamedFile) -> Drawn:
    assert work.error_map is not None
    if work.for_viewer:
        return {"shape": shape_of_errors(scorer.local_errors(distorted, work.error_map))}
    from gauge3d.pictures.error_map import ErrorMapper

    return ErrorMapper(scorer, reference(), work.error_map).draw(distorted)


def stored_drawing(files: FileStore, team: str, draw: Callable[[], Drawn]) -> Result:
    """A result whose one detail is the hashes under which the drawing's files are stored."""
    try:
        stored = {form: files.add(team, BytesIO(content)) for form, content in draw().items()}
    except InputError as error:
        return Result({}, {}, error=error.to_problem())
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        return Result({}, {}, error=problem(507, "disk_full", "the server has no room for the error map"))
    return Result({}, {}, details={"error_map": stored})
