"""From a request to a checked experiment, and what both engines share: its run folders, networks and devices."""
