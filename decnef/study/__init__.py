"""Whole visits: the live session wired to its console, window and earlier days."""
