"""A slot, as a `with` or an `async with` block."""

import os
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Self

from wipgate.policy._pools import Exit

from .._errors import StoreError
from .._system.blocks import releasing
from .enclosing import enclosing_leases, noting_statement, statements
from .ticket import Ticket


class Slot:
    """A place in a pool, from `Pools.slot` or `Pools.build`, for one `with` or `async with` block.

    Entering the block joins the queue and waits. Leaving it gives the slot back, and records how the block ended.

    Raises:
        MustWait: On entering, if no slot came within the timeout.
        InputError: On entering, if the pool or build is unknown, the run can never fit, or it would wait for a run
            whose command started this process, or for a slot whose block it is in.
        WipgateError: On entering, if the run was cancelled or lost while it waited.
        StoreError: If the store fails; on leaving, as `slot_lost`, if the slot was `lost` meanwhile.
    """

    def __init__(self, arrive: Callable[[], Ticket], timeout: float | None) -> None:
        self._arrive: Callable[[], Ticket] | None = arrive
        self._timeout = timeout
        self._held: Ticket | None = None
        self._statement: FrameType | None = None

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
            if not ticket.started:
                ticket.wait(self._timeout, enclosing=self._enclosing())
            self._begin()
        except BaseException as error:
            ticket.leave_after(type(error))
            raise
        return self

    @noting_statement
    @releasing
    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._ticket.leave_after(kind)
            return
        # The loss may come to light only in leaving.
        try:
            self._ticket.leave(self._ticket.outcome(Exit.FINISHED))
        except StoreError:
            if not self.lost:
                raise
        if self.lost:
            raise StoreError("slot_lost", f"The run {self.id} lost its slot, so another may have run beside it.")

    async def __aenter__(self) -> Self:
        from .._system.threads import in_order, in_own_thread

        def join() -> None:
            self._held = self._join()

        unused = self._arrive is not None
        try:
            await in_order(join)
            if not (ticket := self._ticket).started:
                wait = partial(ticket.wait, self._timeout, enclosing=self._enclosing())
                await in_own_thread(wait, on_cancel=ticket.interrupt)
            self._begin()
        except BaseException as error:
            if unused and self._held is not None:
                await in_order(partial(self._held.leave_after, type(error)))
            raise
        return self

    @noting_statement
    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from .._system.threads import in_order

        await in_order(lambda: self.__exit__(kind))

    def _join(self) -> Ticket:
        arrive, self._arrive = self._arrive, None
        if arrive is None:
            raise ValueError("A slot serves one block; ask the pools for another.")
        return arrive()

    def _enclosing(self) -> set[str]:
        """A wait with a timeout ends anyway, and its caller may count on its length."""
        return enclosing_leases() if self._timeout is None else set()

    def _begin(self) -> None:
        self._ticket.begin()
        if self._statement is not None:
            statements[self._ticket.name], self._statement = (os.getpid(), self._statement), None

    @property
    def _entered(self) -> bool:
        return self._arrive is None

    def _release(self) -> None:
        if self._held is not None:
            self._held.let_go()

    @property
    def _ticket(self) -> Ticket:
        if self._held is None:
            raise ValueError("The slot's block has not been entered.")
        return self._held
