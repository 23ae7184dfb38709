"""Drop-in replacements for the assertions of other libraries."""
