"""What a workflow tells its caller while it works."""

import logging

log = logging.getLogger("bowspark")


class Progress:
    """Logs each step. The command line replaces it with a display."""

    def step(self, title: str) -> None:
        log.info(title)

    def advance(self, done: int, total: int) -> None:
        """`done` of the current step's `total` tasks have finished."""
