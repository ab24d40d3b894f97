"""The frames and sound that belong to the rows of a table or view."""
