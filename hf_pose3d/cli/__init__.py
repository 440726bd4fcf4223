"""The `hf-pose3d` command."""
