"""One plain PyTorch module per model family, and the blocks they share."""
