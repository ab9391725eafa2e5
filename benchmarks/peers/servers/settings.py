import os

HOST = "127.0.0.1"
PORT = int(os.environ["PEER_PORT"])
GRPC_PORT = int(os.environ["PEER_GRPC_PORT"])
BATCH = int(os.environ["PEER_BATCH"])
"""1 turns batching off."""
WAIT_MS = int(os.environ["PEER_WAIT_MS"])
"""The longest wait for a batch to fill."""
