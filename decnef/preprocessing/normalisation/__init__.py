"""Raw ROI values to patterns. `methods` picks the normaliser that a protocol names."""
