"""The engine that is a real driver: finding one, and the session with it."""
