"""Sets of runs side by side: their budgets, and what a difference between them shows. It needs no torch."""
