"""The two ways in which a check can end without a finding or a pass."""


class InputError(Exception):
    """Bad input or usage: the verdict is `error`. The message names the cause."""


class Unsupported(Exception):
    """Something could not be checked: the verdict is `unknown`. The message says what, and where."""
