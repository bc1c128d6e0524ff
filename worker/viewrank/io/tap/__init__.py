"""A client for the Table Access Protocol."""
