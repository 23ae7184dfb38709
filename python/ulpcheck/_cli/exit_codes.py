"""What the command's exit codes mean."""

PASSED = 0
DIFFERENT = 1
COULD_NOT_COMPARE = 2
INTERRUPTED = 130
