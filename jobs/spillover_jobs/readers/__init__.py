"""Dump readers: bytes in, records out, with no JVM."""
