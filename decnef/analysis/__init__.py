"""Statistics over decoders, sessions and cohorts, as pandas tables."""
