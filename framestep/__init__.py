"""A frame debugger for the terminal."""
