"""Summarise the studies, sample in JAGS, restore the exact likelihood, and continue until converged."""
