"""Bars, their validation, clocks, indicators and model inputs."""
