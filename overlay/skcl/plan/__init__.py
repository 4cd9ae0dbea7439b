"""From a request to a checked experiment, and what an engine must offer to train it."""
