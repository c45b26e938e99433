"""The panes, each with its own help."""
