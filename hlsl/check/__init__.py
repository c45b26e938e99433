"""Syntax tree to a typed tree."""
