"""Each engine takes a Dispatch to an Outcome."""
