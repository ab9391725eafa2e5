"""Every decision, with its inputs and model version, in one SQLite file that all workers share."""
