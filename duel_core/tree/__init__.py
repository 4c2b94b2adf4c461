"""A small game as its whole tree, in arrays, and exact grading from those."""
