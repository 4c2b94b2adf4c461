"""What the neural algorithms are made of: play, networks, the optimiser, and the batches that a loss sees."""
