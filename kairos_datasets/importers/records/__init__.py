"""Writing what a Python program made: records, dicts, tables and datasets."""
