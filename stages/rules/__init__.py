"""The rules, a file a family. `family.py` says what a family may declare."""
