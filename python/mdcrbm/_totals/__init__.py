"""Making a model meet totals."""
