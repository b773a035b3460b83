"""Archives in, episodes out."""
