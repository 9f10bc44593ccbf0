"""A capture folder: its records, its contents, and the dispatch that they make up."""
