"""Speed and memory. docs/speed.md has the results."""
