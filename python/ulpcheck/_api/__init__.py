"""The functions that ``import ulpcheck`` gives."""
