"""`check_game`, which tells the author of a game what is wrong with it."""
