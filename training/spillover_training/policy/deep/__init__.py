"""DeepNetTMLE."""
