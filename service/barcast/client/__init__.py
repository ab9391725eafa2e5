"""Call a running gateway from Python."""
