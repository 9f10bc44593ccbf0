"""Random legal tensor accesses, thousands to a dispatch."""
