"""Turns what a user passes into tensors, and pairs them up."""
