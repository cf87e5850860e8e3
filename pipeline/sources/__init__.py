"""Where snapshots come from: git commits, folders, archives and releases."""
