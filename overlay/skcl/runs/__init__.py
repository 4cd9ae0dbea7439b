"""The run folder: config, metrics, test predictions, checkpoint and lock. Reading one needs no torch."""
