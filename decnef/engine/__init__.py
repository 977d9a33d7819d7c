"""The trial loop: a deterministic state machine with no clock, file, socket or thread."""
