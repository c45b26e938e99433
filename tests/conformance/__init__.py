"""Runs other projects' HLSL test suites through the public API."""
