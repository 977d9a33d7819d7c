"""What is kept on disk: decoders, journals, tables and BIDS."""
