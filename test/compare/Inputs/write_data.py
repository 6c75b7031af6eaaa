"""Writes the arrays of data_files.mlir, under the name that it is given."""

import sys

import numpy as np

values = np.arange(3, dtype=np.float32)
np.savez(f"{sys.argv[1]}.in.npz", values)
np.savez(f"{sys.argv[1]}.out.npz", -values)
np.savez(f"{sys.argv[1]}.pickle.npz", values.astype(object))
