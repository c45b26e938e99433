"""Counters, the GPU model and experiments."""
