"""What `coopcheck bench` adds: choosing kernels, verifying and timing them, and tuning."""
