"""What can be proved about a whole shader without running it."""
