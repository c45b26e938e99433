"""Lifts DXIL, which is LLVM 3.7 bitcode, to HLSL."""
