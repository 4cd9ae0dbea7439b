"""All that is known of run formats 1 and 2. The rest of the package sees a stored run as if it had format 3."""
