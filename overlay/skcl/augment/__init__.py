"""Batched augmentation that follows Pillow, with parameters drawn for each image.

An operation takes uint8 images [N, 3, S, S] and its parameters [N] or [N, K], on any device, and gives new
images. It reads nothing back to the host.
"""
