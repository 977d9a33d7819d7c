"""Patterns to probabilities."""
