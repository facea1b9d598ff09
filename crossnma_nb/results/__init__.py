"""What a fit says: effects, leagues, ranks, absolute effects, deviance and diagnostics."""
