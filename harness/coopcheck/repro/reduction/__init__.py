"""Makes a failing dispatch smaller: its workgroups, its data, and then its shader."""
