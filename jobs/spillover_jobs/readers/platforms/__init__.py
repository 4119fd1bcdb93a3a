"""The JSON records of platforms other than Twitter. Each marks its ids as its own."""
