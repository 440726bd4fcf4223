"""One Accelerate training loop for both models."""
