"""Results as plain data. They import no display: `agents.displays` registers with `shown`."""
