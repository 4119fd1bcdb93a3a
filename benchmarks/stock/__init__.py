"""The same job on the stock stack, written from the libraries' own documentation."""
