"""The sample captures."""
