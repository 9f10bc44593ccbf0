"""The build step of the capture layer."""
