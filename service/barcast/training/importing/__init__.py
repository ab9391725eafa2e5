"""Take in a user's ONNX model. docs/importing.md is the manual. Nothing here needs torch."""
