"""The bottom layer: argument validation, element types and tensor representations."""
