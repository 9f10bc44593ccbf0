"""Cases that name a whole shader: their data, the twin beside the original, and the verdict."""
