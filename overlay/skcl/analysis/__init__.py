"""From runs to claims. Nothing here imports torch."""
