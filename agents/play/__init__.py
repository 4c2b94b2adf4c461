"""A person at the keyboard: `duel play` and `duel learn`."""
