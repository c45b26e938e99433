"""Compiled shaders: their containers, embedded source and lifting to HLSL."""
