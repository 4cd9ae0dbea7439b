"""Studies as data, and their execution on this machine or on Slurm."""
