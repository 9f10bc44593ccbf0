"""Why a product came out wrong. Each module tries one family of mistakes against the output."""
