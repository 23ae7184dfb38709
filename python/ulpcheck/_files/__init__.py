"""Opens files and folders as tensors. Binary data stays on disk until a check reads it."""
