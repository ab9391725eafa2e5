"""barcast: price bars in, a forecast and a broker-valid trade out."""
