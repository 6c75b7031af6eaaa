"""From a bufferized module to the LLVM dialect."""
