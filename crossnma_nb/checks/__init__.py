"""The checks that a reviewer asks for. `registry.py` lists them, and `running.py` runs them as one batch."""
