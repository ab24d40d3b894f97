"""Reading the stored rows of one corpus: its files, its versions and selections of its videos."""
