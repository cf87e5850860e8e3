"""The pure stages. Nothing here is public API; see `pipeline`."""
