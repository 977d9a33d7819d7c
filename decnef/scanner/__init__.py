"""Scanner files to volumes. Nothing above this package knows a vendor."""
