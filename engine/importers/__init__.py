"""Translates other tools' files into the capture model."""
