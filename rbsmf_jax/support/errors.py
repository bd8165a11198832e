"""Users' mistakes, and how a command reports them."""

import difflib
import io
import sys
from collections.abc import Callable, Collection, Sequence


class InputError(ValueError):
    """The user's data, file or option cannot be used. The message names the cause, and the fix if any."""


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """The message for a name that is not known, which suggests the nearest."""
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known) or 'nothing'}."
    return f"There is no {kind} {name!r}. {hint}"


def guarded(command: Callable[[Sequence[str]], None], arguments: Sequence[str]) -> int:
    """Runs `command` and returns an exit status.

    A user's mistake, a refusal by the system and an interruption print one line. A bug keeps its traceback.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the console may lack a letter of a column's name
    try:
        command(arguments)
    except (InputError, OSError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        detail = str(error).partition("\n")[0] or type(error).__name__
        return _fail(f"There is not enough memory ({detail}). Use fewer samples, features or clusters.")
    return 0


def _is_out_of_memory(error: Exception) -> bool:
    """XLA has no class for this on any device, and gives its status in the message."""
    return isinstance(error, MemoryError) or str(error).startswith("RESOURCE_EXHAUSTED")


def _fail(message: str) -> int:
    print("error:", " ".join(message.split()), file=sys.stderr)
    return 1
