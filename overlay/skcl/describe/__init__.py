"""Drafting class descriptions with a language model."""
