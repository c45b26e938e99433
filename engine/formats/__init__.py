"""The table of texel and vertex formats."""
