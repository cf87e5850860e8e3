"""A history: its commits are folded in segments, then reconciled with checks from old."""
