"""The parts of a run's sandbox: what it hides and withholds, and what it tells the user about that."""
