"""What importers share: finding files, and reading their tables, rows and values."""
