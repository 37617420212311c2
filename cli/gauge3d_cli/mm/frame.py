"""The models and textures of one frame. Its files start to load as soon as it is made."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d import InputError, read
from gauge3d.compute.device import Device
from gauge3d.compute.memory import once
from gauge3d.compute.threads import in_background
from gauge3d.errors import blame
from gauge3d.formats import video
from gauge3d.formats.dequantising import QUANTISED_UVS, moved
from gauge3d.formats.file import File, parse, read_bytes
from gauge3d.formats.images import decode_image
from gauge3d.formats.named_textures import with_images
from gauge3d.formats.side_files import Folder
from gauge3d.geometry.base import Box, Geometry
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.ordering import ordered
from gauge3d.surface.painted import Surface
from gauge3d_cli.mm.flags import Step, refuse, warn
from gauge3d_cli.mm.writing import write_model

Image = NDArray[np.uint8]
_WHITE = np.full((1, 1, 3), 255, np.uint8)


@dataclass(frozen=True, eq=False)
class Model:
    """A cloud, or a mesh whose images are still blank. Its coordinates are float32, as in mmetric."""

    geometry: Geometry
    file: str  # that it came from
    indexed: bool = False  # whether the vertices that no face uses are to be ignored
    in_order: bool = False
    floored_colors: Any = None  # of samples, on the device

    @property
    def mesh(self) -> Mesh:
        if not isinstance(self.geometry, Mesh):
            raise InputError(f"{self.file}: it has no faces, or has been sampled, and this step needs a mesh")
        return self.geometry

    def ordered(self) -> "Model":
        return self if self.in_order else self._ordered()

    @once
    def _ordered(self) -> "Model":
        return replace(self, geometry=ordered(self.mesh), indexed=True, in_order=True)

    def box(self, surface: Surface) -> Box:
        return surface.bounds if self.indexed else Box(self.geometry.low, self.geometry.high)


class Frame:
    """`first` is the number of the sequence's first frame. What the frame `before` has read is not read again."""

    def __init__(self, number: int, first: int, steps: Sequence[Step], device: Device, before: "Frame | None") -> None:
        self.number, self.device, self.place = number, device, number - first
        self._files: dict[tuple[Any, ...], Future[Any]] = {}
        self._made: dict[str, Model] = {}
        outputs, known = set[str](), before._files if before else {}
        for step in steps:
            for flag, value in vars(step).items():
                if flag.startswith("inputModel") and self.named(value) not in outputs and not value.startswith("ID:"):
                    self._start(known, _read_model, self.named(value))
                elif flag.startswith("inputMap") and step.mode not in ("pcc", "pcqm"):
                    for name in value:
                        self._start(known, *self._reading(name))
            outputs.add(self.named(getattr(step, "outputModel", "")))

    def named(self, pattern: str) -> str:
        return pattern % ((self.number,) if "%" in pattern.replace("%%", "") else ())

    def model(self, pattern: str) -> Model:
        name = self.named(pattern)
        if name not in self._made:
            if name.startswith("ID:"):
                refuse(f"no earlier step makes the model {name}")
            self._made[name] = self._files[_read_model, name].result()
            for note in self._made[name].geometry.notes():
                warn(f"{name}: {note['detail']}")
        return self._made[name]

    def keep(self, pattern: str, model: Model) -> None:
        self._made[name := self.named(pattern)] = model
        if not name.startswith("ID:"):
            write_model(Path(name), model.geometry)

    def release(self) -> None:
        """Let go of everything before the next frame begins."""
        vars(self).clear()

    def images(self, model: Model, maps: Sequence[str], needed: bool = False) -> list[Image]:
        """The textures with these names, or else those of the model's own materials.

        An image that cannot be opened is an error. So is a missing material file, if the images are `needed`.
        """
        if maps:
            return [self._files[self._reading(name)].result() for name in maps]
        if getattr(model.geometry, "texture", None) is None or (_read_model, model.file) not in self._files:
            return []
        return self._own_images(model.file, needed)

    @once
    def surface(self, model: Model, maps: Sequence[str], needed: bool = False) -> Surface:
        mesh, images = model.mesh, self.images(model, maps, needed)
        with blame(model.file):
            mesh = with_images(mesh, images) if images else mesh.changed(texture=None)
        if mesh.texture and (largest := mesh.texture.uvs.max()) > QUANTISED_UVS:
            warn(f"{model.file}: texture coordinates run up to {largest:g}, and miss the texture; is --qt missing?")
        return Surface(self.device, mesh, may_repeat=False)

    @once
    def _own_images(self, name: str, needed: bool) -> list[Image]:
        bare, whole = self._files[_read_model, name].result().mesh.texture, read(name)
        assert isinstance(whole, Mesh)
        if whole.color_note and (needed or not whole.color_note.startswith("the material file")):
            raise InputError(f"{name}: {whole.color_note}; mend that, or name its texture", "missing_side_file")
        if whole.color_note:
            warn(f"{name}: {whole.color_note}, so it has no texture")
        if whole.texture is None:
            return []
        chosen = np.full(len(bare.images) + 1, -1)
        np.maximum.at(chosen, bare.image_of, whole.texture.image_of)
        return [[*whole.texture.images, _WHITE][number] for number in chosen[:-1]]

    def _reading(self, pattern: str) -> tuple[Any, ...]:
        name = self.named(pattern)
        return (_read_video, name, self.place) if name.endswith(video.SUFFIXES) else (_read_image, name)

    def _start(self, known: dict[tuple[Any, ...], Future[Any]], work: Callable[..., Any], *arguments: Any) -> None:
        key = work, *arguments
        self._files[key] = self._files.get(key) or known.get(key) or in_background(work, *arguments)


def _read_model(name: str) -> Model:
    path = Path(name)
    with blame(name), np.errstate(over="ignore"):
        geometry = parse(File(read_bytes(path), path.name, Folder(path.parent), bare=True))
        if geometry.points.dtype != np.float32:
            geometry = moved(geometry, geometry.points.astype(np.float32))
    return Model(geometry, name)


def _read_image(name: str) -> Image:
    with blame(f"the texture {name}"):
        return decode_image(read_bytes(Path(name)).tobytes())


def _read_video(name: str, place: int) -> Image:
    with blame(f"the texture {name}"):
        return video.read_frame(Path(name), place)
