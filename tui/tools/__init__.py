"""What the tool pane can show. A tool is one file here, and one action in `actions.tools`."""
