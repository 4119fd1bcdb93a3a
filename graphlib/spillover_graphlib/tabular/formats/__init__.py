"""Each kind of file or data frame as an Arrow table, before any value is interpreted."""
