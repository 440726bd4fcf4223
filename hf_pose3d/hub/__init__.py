"""Sharing on the Hugging Face Hub: cards, uploads, and what makes a repository load by name."""
