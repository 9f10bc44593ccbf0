"""What a case becomes on one device: inputs, the numpy reference, and the shaders to run."""
