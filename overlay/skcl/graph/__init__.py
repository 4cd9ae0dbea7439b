"""The language graph: descriptions, their embeddings, neighbours and member sets."""
