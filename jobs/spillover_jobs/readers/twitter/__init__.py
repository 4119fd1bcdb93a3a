"""The JSON formats of Twitter and X."""
