"""What Python users can do with a result: tidy it, plot it and put it in a paper."""
