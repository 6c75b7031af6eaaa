"""The MLIR bindings, and what every engine needs of them."""
