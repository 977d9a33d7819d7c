"""The engine joined to the scanner, the clock and the display link."""
