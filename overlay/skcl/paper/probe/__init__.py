"""The probe's three questions, answered from its finished runs. `skcl.sweep.probe` says which runs those are."""
