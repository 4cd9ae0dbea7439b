"""What both engines share: resolving a request, opening its runs, and the SKCL terms built from its settings."""
