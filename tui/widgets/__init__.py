"""Widgets that know nothing of captures."""
