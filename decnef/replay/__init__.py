"""Scoring what is already recorded."""
