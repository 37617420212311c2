"""MPEG's image-based metric for meshes: errors of depth and colour in views from all round."""
