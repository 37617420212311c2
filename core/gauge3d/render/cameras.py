"""Cameras, in COLMAP's convention: x runs right, y down and z forwards, and the first pixel's centre is (0.5, 0.5)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.base import Box

_MARGIN = 1.01


@dataclass(frozen=True)
class Pose:
    """Where a camera is, and which way it faces."""

    position: NDArray[np.float64]
    axes: NDArray[np.float64]  # (3, 3): the unit vectors right, down and forwards, one in each row

    @classmethod
    def facing(cls, position: NDArray[np.float64], forwards: NDArray[np.float64], up: Any) -> "Pose":
        """`forwards` is a unit vector, and `up` is any vector that does not lie along it."""
        right = np.cross(forwards, up)
        right /= np.linalg.norm(right)
        return cls(position, np.stack([right, np.cross(forwards, right), forwards]))


@dataclass(frozen=True)
class Camera:
    """An orthographic camera. It sees what lies behind its position too."""

    pose: Pose
    width: int
    height: int
    scale: float  # pixels to a unit of length
    principal: tuple[float, float]  # the column and row at which its position appears

    def project(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """(n, 3): column, row and depth, all in pixels."""
        return np.asarray((points - self.pose.position) @ (self.scale * self.pose.axes.T) + (*self.principal, 0))


@dataclass(frozen=True)
class Pinhole:
    """A camera with perspective, and no lens distortion."""

    pose: Pose
    width: int
    height: int
    focal: tuple[float, float]  # in pixels, across and down
    principal: tuple[float, float]
    name: str = ""
    near: float = 0.03  # It sees nothing that is nearer. This is the depth at which MPEG's program cuts.

    def resized(self, width: int, height: int) -> "Pinhole":
        """As in MPEG's program, the height sets the scale, and the left edge stays where it is."""
        (fx, fy), (cx, cy) = (np.multiply(pair, height / self.height).tolist() for pair in (self.focal, self.principal))
        if min(cx, cy) <= 0:  # MPEG's way to say that there is no principal point.
            fx, cx, cy = fy, width / 2, height / 2
        return replace(self, width=width, height=height, focal=(fx, fy), principal=(cx, cy))

    def numbers(self) -> NDArray[np.float64]:
        """(6, 3): the axes, the position, and then the focal length, principal point and size across and down."""
        lens = np.transpose([self.focal, self.principal, (self.width, self.height)])
        return np.vstack([self.pose.axes, self.pose.position, lens])


def sphere_directions(count: int, rotation: Sequence[float] = (0, 0, 0)) -> NDArray[np.float64]:
    """(count, 3): unit vectors on a Fibonacci spiral from +y to -y.

    `rotation` is in degrees: the inclination and the azimuth of an axis, and the angle to turn them about it.
    """
    y = np.linspace(1, -1, count)
    turns, radius = np.arange(count) * math.pi * (3 - math.sqrt(5)), np.sqrt(1 - y * y)
    directions = np.column_stack([radius * np.cos(turns), y, radius * np.sin(turns)])
    inclination, azimuth, angle = map(math.radians, rotation)
    level = abs(math.sin(inclination))
    axis = np.array([level * math.cos(azimuth), math.cos(inclination), level * math.sin(azimuth)])
    along = np.outer(directions @ axis, axis) * (1 - math.cos(angle))
    return np.asarray(directions * math.cos(angle) + np.cross(axis, directions) * math.sin(angle) + along)


def cameras_around(box: Box, size: int, count: int, rotation: Sequence[float] = (0, 0, 0)) -> list[Camera]:
    """mmetric's cameras: square views from all round, each of which holds the sphere about a box."""
    centre, scale = (box.low + box.high) / 2, size / (_MARGIN * box.diagonal)
    principal = size / 2 + 0.5, size / 2 - 0.5  # mmetric tests pixels at whole coordinates, counted from the bottom.
    cameras = []
    for direction in sphere_directions(count, rotation):
        up = (0, 0, 1) if math.dist(np.abs(direction), (0, 1, 0)) < 1e-6 else (0, 1, 0)
        cameras.append(Camera(Pose.facing(centre, -direction, up), size, size, scale, principal))
    return cameras


def pinholes_around(centre: NDArray[np.float64], radius: float, count: int, size: tuple[int, int]) -> list[Pinhole]:
    """Views from all round with an angle of 60 degrees, each of which just holds a sphere. Up is -y, as in COLMAP."""
    focal, cameras = min(size) * math.sqrt(3) / 2, []
    for direction in sphere_directions(count + 2)[1:-1]:
        pose = Pose.facing(centre + 2 * radius * direction, -direction, (0, -1, 0))
        cameras.append(Pinhole(pose, *size, (focal, focal), (size[0] / 2, size[1] / 2), near=radius / 100))
    return cameras
