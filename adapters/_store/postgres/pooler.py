"""Whether a pooler leaves a server session to one client. None says so, and it must be found out without a trace."""

import select
from contextlib import closing

import psycopg

from .address import Address
from .faults import Broken
from .wire import Wire, connect

ROUNDS = 8
ROUND_SECONDS = 0.05

_BACKEND = "SELECT pg_backend_pid()"


def keeps_session(wire: Wire, address: Address) -> bool:
    """Two clients ask in turn which backend serves them.

    In transaction mode a busy pool soon gives ours another backend, and an idle one gives the witness ours.
    A witness that stays in the pooler's queue while ours is served again and again shows that ours never queues.
    """
    ours, theirs, asked = set[int](), set[int](), False
    try:
        with closing(connect(address)) as connection:
            witness, poll = connection.pgconn, select.poll()
            poll.register(witness.socket, select.POLLIN)
            for _ in range(ROUNDS):
                # Twice, or a pool of two that goes round would give each client its own.
                ours.update(wire.send([(_BACKEND, ())])[0][0] for _ in range(2))
                if not asked:
                    witness.send_query(_BACKEND.encode())
                    asked = True
                while asked and poll.poll(ROUND_SECONDS * 1000):
                    witness.consume_input()
                    while asked and not witness.is_busy():
                        if (result := witness.get_result()) is None:
                            asked = False
                        elif result.ntuples:
                            theirs.add(int(result.get_value(0, 0) or 0))
                        else:
                            raise Broken(result.error_message.decode(errors="replace"))
                if len(ours) > 1 or ours & theirs:
                    return False
    except psycopg.Error as error:
        raise Broken(str(error)) from None
    return True
