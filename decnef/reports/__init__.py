"""Self-contained HTML reports, with their figures as SVG and their tables as TSV."""
