"""Dataset schemas, augmentation and batching."""
