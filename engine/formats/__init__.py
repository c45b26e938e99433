"""The table of texel and vertex formats, and how textures lie in memory."""
