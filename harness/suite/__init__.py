"""Many cases: their files, running them in workers, and what runs have in common."""
