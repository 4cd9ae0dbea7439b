"""The one way in, from Python and from the command line."""
