"""Opens, replays and examines captures."""
