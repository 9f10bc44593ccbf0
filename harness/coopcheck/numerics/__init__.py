"""numpy's side: formats, addressing, references, the comparison, and replays of mistakes."""
