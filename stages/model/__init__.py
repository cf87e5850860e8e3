"""The records that stages take and give."""
