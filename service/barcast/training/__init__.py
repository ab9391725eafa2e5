"""From bar files to a published model version."""
