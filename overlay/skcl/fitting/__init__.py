"""From photographs to one model: features, cross-validated candidates, a calibrated winner, and its folder."""
