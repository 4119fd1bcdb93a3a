"""The units of the lake's studies."""
