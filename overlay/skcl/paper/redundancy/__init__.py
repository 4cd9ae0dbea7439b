"""How much of a language graph a model finds without being told: the paper's section 4.4."""
