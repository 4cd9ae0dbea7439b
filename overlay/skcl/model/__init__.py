"""ResNet-32 and its heads."""
