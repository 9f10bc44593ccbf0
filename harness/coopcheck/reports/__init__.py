"""Views of results and devices, for people and for programs."""
