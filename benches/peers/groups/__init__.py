"""One module for each table. Each has a list called ROWS."""
