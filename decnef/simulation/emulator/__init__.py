"""A scanner for rehearsals: real files in the vendors' layouts, triggers and faults."""
