"""The fixed-function pipeline, written in the IR."""
