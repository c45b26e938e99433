"""The `framestep` command."""

from framestep.cli.app import main

__all__ = ["main"]
