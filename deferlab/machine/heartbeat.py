"""Memory shared with a supervising process, which can end a simulation that no thread of its own can."""

import mmap

from deferlab.machine.owner import LABEL_BYTES, Owner

IDLE = 0  # the beat while no simulation runs


class Heartbeat:
    """Make it before forking. The child writes, and the parent reads."""

    def __init__(self) -> None:
        self._page = mmap.mmap(-1, 1 + LABEL_BYTES)

    @property
    def beat(self) -> int:
        """A number that keeps changing for as long as the simulation's watchdog gets to run."""
        return self._page[0]

    @property
    def running(self) -> tuple[str, str]:
        """The name and the location of the owner whose code ran last."""
        name, _, location = self._page[1:].rstrip(b"\0").decode(errors="ignore").partition("\n")
        return name, location

    def tick(self) -> None:
        """The watchdog is alive."""
        self._page[0] = self._page[0] % 255 + 1

    def rest(self) -> None:
        """The simulation has ended."""
        self._page[0] = IDLE

    def show(self, owner: Owner) -> None:
        """This owner's code is about to run."""
        self._page[1:] = owner.label


current: Heartbeat | None = None  # set in a process that is supervised
