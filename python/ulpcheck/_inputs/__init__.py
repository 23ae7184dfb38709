"""Converts user input to tensors, and pairs them by name."""
