"""The operator's web page and terminal status."""
