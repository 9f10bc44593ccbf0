"""Case files, and the kinds of case with the plans that they make."""
