"""One method a file, the interface that they share with users' methods, and the table of variants."""
