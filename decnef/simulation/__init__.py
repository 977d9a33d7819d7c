"""Virtual participants and the scanner emulator."""
