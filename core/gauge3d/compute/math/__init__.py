"""Arithmetic for kernels that gives the same bits on every device."""
