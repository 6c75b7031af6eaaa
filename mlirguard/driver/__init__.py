"""One check from start to end. Only the modules that a worker runs import MLIR."""
