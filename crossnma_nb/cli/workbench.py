"""The commands that open the workbench."""
