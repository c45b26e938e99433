"""The IR and its two executors."""
