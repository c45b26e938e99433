"""Texel conversion, descriptors, sampling, and transfers between resources."""
