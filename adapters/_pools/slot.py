"""A slot, as a `with` or an `async with` block."""

from collections.abc import Callable
from typing import Self

from wipgate.policy._pools import RunOutcome

from .._errors import MustWait, StoreError
from .ticket import Ticket, leave_quietly


class Slot:
    """A place in a pool. Entering the block waits for it, and leaving gives it back. It serves one block."""

    def __init__(self, arrive: Callable[[], Ticket], timeout: float | None) -> None:
        self._arrive: Callable[[], Ticket] | None = arrive
        self._timeout = timeout
        self._held: Ticket | None = None

    @property
    def id(self) -> str:
        """The run's name in `status` and for `cancel`."""
        return self._ticket.id

    @property
    def cancelled(self) -> bool:
        """Whether someone has asked this run to end. It keeps its slot until the block is left."""
        return self._ticket.is_cancelling()

    @property
    def lost(self) -> bool:
        """Whether the connection to a shared store stayed away too long. End the work: others will get the slot."""
        return self._ticket.lease.lost

    def __enter__(self) -> Self:
        self._held = ticket = self._join()
        try:
            ticket.wait(self._timeout)
            ticket.require_slot()
        except BaseException as error:
            leave_quietly(ticket, unstarted_outcome(error))
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            leave_quietly(self._ticket, RunOutcome.FAILED if issubclass(kind, Exception) else RunOutcome.CANCELLED)
            return
        # The loss may come to light only in leaving.
        try:
            self._ticket.leave(RunOutcome.SUCCEEDED)
        except StoreError:
            if not self.lost:
                raise
        if self.lost:
            raise StoreError("slot_lost", f"The run {self.id} lost its slot, so another may have run beside it.")

    async def __aenter__(self) -> Self:
        from .threads import in_order, in_own_thread

        def join() -> None:
            self._held = self._join()

        unused = self._arrive is not None
        try:
            await in_order(join)
            if not (ticket := self._ticket).started:
                await in_own_thread(lambda: ticket.wait(self._timeout), on_cancel=ticket.interrupt)
            ticket.require_slot()
        except BaseException as error:
            if unused and self._held is not None:
                outcome = unstarted_outcome(error)
                await in_order(lambda: leave_quietly(self._ticket, outcome))
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from .threads import in_order

        await in_order(lambda: self.__exit__(kind))

    def _join(self) -> Ticket:
        arrive, self._arrive = self._arrive, None
        if arrive is None:
            raise ValueError("A slot serves one block; ask the pools for another.")
        return arrive()

    @property
    def _ticket(self) -> Ticket:
        if self._held is None:
            raise ValueError("The slot's block has not been entered.")
        return self._held


def unstarted_outcome(error: BaseException) -> RunOutcome:
    return RunOutcome.GAVE_UP if isinstance(error, MustWait) else RunOutcome.CANCELLED
