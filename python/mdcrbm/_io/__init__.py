"""Files, batches and workers."""
