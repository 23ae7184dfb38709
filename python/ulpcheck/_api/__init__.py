"""The public functions of the top-level package."""
