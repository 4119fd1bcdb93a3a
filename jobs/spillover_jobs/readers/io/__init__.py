"""Bytes out of files, archives and compressed streams."""
