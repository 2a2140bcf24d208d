"""The benchmark: make bench, and make bench-lab."""
