"""Pictures of geometry, for metrics and for people: cameras, the mesh rasteriser and the scores of images."""
