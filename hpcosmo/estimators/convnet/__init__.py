"""The 3D convolutional network."""
