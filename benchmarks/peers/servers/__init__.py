"""These run in the peers' environments, and take their settings from PEER_* variables."""
