"""What turns an image into features. A new family is one file, and one row of `families.FAMILIES`."""
