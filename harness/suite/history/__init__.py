"""Results of earlier runs: reading them, resuming them, and comparing them."""
