"""Who a label or an outcome is from, when nobody says."""

import getpass


def default_author() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"
