"""What a whole sweep shows that its cases do not: which of them fail."""
