"""The HLSL compiler."""
