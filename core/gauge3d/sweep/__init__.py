"""Rate-distortion sweeps: from a recipe or a manifest to curves, BD-rates, gates and reports.

Only `manifest`, `local` and `recipes` import numerical code, so the API process analyses a sweep with the
command's own code.
"""
