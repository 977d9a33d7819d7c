"""The engine joined to the store: training, recording, replay and verification."""
