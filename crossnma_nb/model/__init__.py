"""Options, priors and likelihood families, and the design matrices that they make of a network."""
