"""`coopcheck why`: how one element was computed, and what one invocation did."""
