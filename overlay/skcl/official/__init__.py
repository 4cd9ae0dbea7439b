"""The official engine: the launcher, and what the patches call. Importing it changes nothing in upstream."""
