"""An open file with its edits: what the UI and the API both drive."""
