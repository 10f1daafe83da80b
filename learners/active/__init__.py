"""Pool-based active learning: the loop, its strategies and its audit."""
