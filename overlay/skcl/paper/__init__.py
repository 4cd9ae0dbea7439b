"""What belongs to the one study: its tables and figures, the graph's redundancy, and the probe."""
