"""Reports and summaries: their fields, text and JSON."""
