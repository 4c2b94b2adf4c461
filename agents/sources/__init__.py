"""Where `agents.load` finds agents: exported files, SB3 checkpoints, live models and users' own code."""
