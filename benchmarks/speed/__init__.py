"""The parts of benchmarks/run.py: what is timed, on which files, and through which doors."""
