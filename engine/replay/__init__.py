"""Runs a capture under a set of edits."""
