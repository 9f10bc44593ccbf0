"""For each rule a tiny shader that breaks it, and its fix."""
