"""The same work for coopcheck and for other checkers, to compare their speed and findings."""
