"""The nouns: a device, a case, its plan, a dispatch, its outcome, and a finding."""
