"""What the columns are, and which follow from others."""
