"""Questions about a replayed frame."""
