"""Reports and summaries: their fields, their words and their JSON."""
