"""Jinja templates: the JAGS model, the reports and the handoff notebook."""
