"""The guard for each op, by its name."""

from mlirguard.jit.guards.dialects import accesses, constants, control, lifetimes, pointers, vectors
from mlirguard.jit.guards.state import Guard

GUARDS: dict[str, Guard] = {
    **accesses.GUARDS,
    **constants.GUARDS,
    **control.GUARDS,
    **lifetimes.GUARDS,
    **pointers.GUARDS,
    **vectors.GUARDS,
}
