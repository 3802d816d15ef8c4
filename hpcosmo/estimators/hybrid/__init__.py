"""A posterior from a model of the summaries and of the conv-net's outputs."""
