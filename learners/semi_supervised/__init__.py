"""Models that also learn from rows labelled -1."""
