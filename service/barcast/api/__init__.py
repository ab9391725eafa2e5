"""REST and gRPC: convert, call, convert."""
