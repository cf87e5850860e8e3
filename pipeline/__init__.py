"""knockon."""
