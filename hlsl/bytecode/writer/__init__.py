"""Writes HLSL text: what the DXBC and DXIL lifters have in common."""
