"""Takes a job through the core to its report."""
