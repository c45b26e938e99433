"""The profiler's views. Only `actions` is imported at start-up."""
