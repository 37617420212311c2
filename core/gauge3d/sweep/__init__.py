"""Rate-distortion sweeps: from a manifest to curves, BD-rates, gates and reports.

Only `manifest` and `local` import numerical code, so the API process analyses a sweep with the command's own code.
"""
