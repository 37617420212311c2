"""The gauge3d command."""
