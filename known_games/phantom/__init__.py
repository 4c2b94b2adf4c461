"""Phantom Tic-Tac-Toe and Dark Hex, in which neither player sees the other's stones."""
