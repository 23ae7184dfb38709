"""The ``ulpcheck`` command."""
