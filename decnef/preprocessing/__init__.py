"""Volumes to normalised ROI patterns."""
