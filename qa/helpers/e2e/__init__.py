"""What the end-to-end tests know of described machines and of perf."""
