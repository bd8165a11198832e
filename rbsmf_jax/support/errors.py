"""Users' mistakes, and how a command reports them."""

import sys
from collections.abc import Callable, Sequence


class InputError(ValueError):
    """The user's data, file or option cannot be used. The message names the cause, and the fix if any."""


def guarded(command: Callable[[Sequence[str]], None], arguments: Sequence[str]) -> int:
    """Runs `command` and returns an exit status.

    A user's mistake, a refusal by the system and an interruption print one line. A bug keeps its traceback.
    """
    try:
        command(arguments)
    except (InputError, OSError) as error:
        print("error:", " ".join(str(error).split()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
