"""Pictures of geometry: cameras, the renderers of meshes and of splats, and the scores of images."""
