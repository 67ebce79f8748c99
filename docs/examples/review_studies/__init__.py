"""The parts of correia.py: the splits that the experiments share, and one file for each experiment."""
