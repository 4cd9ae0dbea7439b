"""Losses, soft labels and the adaptive graph: tensors in, tensors out.

Nothing on a training step's path reads a value back to the host or depends on one for its shape.
"""
