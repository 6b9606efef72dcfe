"""How far a model can be trusted: checks against held-out rows, a verdict and a page."""
