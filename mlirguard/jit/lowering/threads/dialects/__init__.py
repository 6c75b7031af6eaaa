"""The simulation of each dialect."""
