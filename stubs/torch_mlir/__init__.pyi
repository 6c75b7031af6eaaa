from typing import Any

# The importer of PyTorch programs, which has no types.
fx: Any
