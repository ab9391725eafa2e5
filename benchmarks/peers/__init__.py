"""A race between barcast and general model servers that are given the same job."""
