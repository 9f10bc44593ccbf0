"""Why a whole shader misses its reference, from what the interpreter saw it do."""
