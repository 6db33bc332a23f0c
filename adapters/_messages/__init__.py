"""The core's answers in plain words, for errors, the terminal and the dashboard."""
