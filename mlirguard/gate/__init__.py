"""The pre-merge gate: configuration, scheduling, cache and baseline."""
