"""Moved to the front ends."""

from mlirguard.frontends.tm_tensor import lower_tm_tensor as lower_tm_tensor
