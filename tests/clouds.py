"""Clouds for tests."""

from gauge3d.formats.ply import write_ply
from gauge3d.sample import sample_cloud

__all__ = ["sample_cloud", "write_ply"]
