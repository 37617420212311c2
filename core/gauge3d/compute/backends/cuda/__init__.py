"""NVIDIA GPUs: a thread for each item, with memory that torch holds."""
