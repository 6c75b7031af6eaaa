"""Ways into linalg: PyTorch, and the torch, TOSA and StableHLO dialects."""
