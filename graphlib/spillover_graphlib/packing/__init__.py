"""Bytes and rows out of files, compressed streams and archives, for dumps and own tables alike."""
