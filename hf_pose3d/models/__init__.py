"""The two papers' models. They know nothing of files, pipelines or training."""
