"""Results as plain data. Their displays are in `agents.reports`, which depends on this package."""
