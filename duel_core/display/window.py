"""The window of `render_mode="human"`. pygame-ce is imported only when one opens."""

import os
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

_ADVICE = 'or use render_mode="rgb_array" or "ansi"'
_UNSEEN = ("offscreen", "dummy")  # the drivers that SDL falls back on, without a word, when it finds no display


def _start_pygame() -> Any:
    """Import pygame, start its display and return the module. An error says what to do if either fails."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or else SIGTERM would no longer end the process
    try:
        import pygame
        from pygame import Window  # noqa: F401 - the older `pygame` lacks it
    except ImportError:
        raise DependencyNotInstalled(
            f'render_mode="human" needs pygame-ce 2.5.2 or later, in place of pygame: pip install pygame-ce, {_ADVICE}'
        ) from None
    try:
        pygame.display.init()
    except pygame.error as error:
        raise RuntimeError(f'render_mode="human" cannot open a window ({error}): fix the display, {_ADVICE}') from None
    if pygame.display.get_driver() in _UNSEEN and not os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()
        raise RuntimeError(f'render_mode="human" found no display: set DISPLAY or WAYLAND_DISPLAY, {_ADVICE}')
    return pygame


class Window:
    """One env's window. Once the user has closed it, the env runs on unseen and at full speed."""

    def __init__(self, title: str, fps: float) -> None:
        self._pygame = pygame = _start_pygame()
        self._window = pygame.Window(title, hidden=True)
        self._clock = pygame.time.Clock()
        self._fps = fps
        self._shown = False

    def show(self, picture: np.ndarray) -> None:
        """Show an RGB array, and wait for as long as it takes to keep to the frame rate."""
        pygame, window = self._pygame, self._window
        if window is None:
            return
        for event in pygame.event.get(pygame.WINDOWCLOSE):
            if event.window is window:
                self.close()
            elif event.window is not None:
                pygame.event.post(event)  # it is for another env's window
        if self._window is None:
            return
        if not self._shown:
            height, width, _ = picture.shape
            window.size = width, height
            window.show()
            self._shown = True
        window.get_surface().blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
        window.flip()
        self._clock.tick(self._fps)

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None
