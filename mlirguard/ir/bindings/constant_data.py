"""Moved to `mlirguard.ir.constant_data`."""

from mlirguard.ir.constant_data import dense_elements, is_resource, resource_elements, sparse_elements

__all__ = ["dense_elements", "is_resource", "resource_elements", "sparse_elements"]
