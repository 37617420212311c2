"""The CPU: a pool of threads, each of which works on a SIMD register's worth of items at a time."""

WIDTH = 8  # The lanes of a packet.
