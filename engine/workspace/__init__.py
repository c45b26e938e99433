"""Opening a file, edits with undo, and saved state: what the UI and the Python API both drive."""
