"""Lifts Shader Model 4 and 5 bytecode to HLSL, one statement for each instruction."""
