"""The commands that write reports and handoff archives."""
