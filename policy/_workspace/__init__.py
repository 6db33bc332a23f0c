"""What to do with a task's workspace and its branch, given what git reports."""

from .accepting import (
    FILE_BYTES_MAX, Accepted, Changes, Fault, Rejected, dropped, exposure, named, parents_for, rejection,
)
from .branches import Heads, base_for, check_publishable, free_branch, safe_name, unowned_branch
from .pushing import Away, Conflict, Pushed, Refused, failure_of, is_locked_out
from .taking_in import (
    Joining, Kept, Merged, Prepared, after_rewrite, is_superseded, joining, joining_parents, joining_tree,
)
