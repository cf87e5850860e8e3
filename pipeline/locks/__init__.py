"""Lock files and installed environments, and the files of the packages that they name."""
