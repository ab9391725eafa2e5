"""The forecaster that both transports call."""
