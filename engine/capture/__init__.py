"""The immutable capture model."""
