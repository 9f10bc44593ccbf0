"""Case files: TOML in, Cases out."""
