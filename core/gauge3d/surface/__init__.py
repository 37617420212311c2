"""The geometry of meshes: cleaning, curvature, closest points and sampling."""
