"""Reading large inputs a column at a time, with the same results and errors as row by row."""
