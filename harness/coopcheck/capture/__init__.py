"""Records the dispatches of a program, and reads them back as cases."""
