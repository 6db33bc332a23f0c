"""What a failure on a forge comes to: a "no", or an outage."""

from collections.abc import Callable
from typing import TypeVar

from wipgate.policy._workspace import Away, Refused

from ..._errors import InputError, StoreError, WipgateError
from ..._forge.forge import ForgeRefused
from ..._workspace import RemoteRefused

T = TypeVar("T")


def attempt(step: Callable[[], T]) -> T | Refused | Away:
    """A store that fails says nothing of the forge, so that alone raises."""
    try:
        return step()
    except StoreError:
        raise
    except (ForgeRefused, RemoteRefused, InputError) as error:
        return Refused(str(error))
    except (WipgateError, OSError) as error:
        return Away(str(error))
