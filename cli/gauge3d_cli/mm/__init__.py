"""A stand-in for MPEG's mmetric 1.1.7: its command line, and the lines and tables that scripts read."""
