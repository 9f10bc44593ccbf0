"""What the commands other than `run` add. Each ends in the same check."""
