"""A model's answers to a set of images, and every metric, interval and verdict on them. It needs no torch."""
