"""Data sets, the long-tail cut, the test halves and the class groups."""
