"""From the faults that the proof notes to findings with a witness."""
