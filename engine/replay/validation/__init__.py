"""What a debug layer would report. A plain replay imports none of this."""
