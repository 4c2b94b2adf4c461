"""Any small OpenSpiel game, played and solved from its tree."""
