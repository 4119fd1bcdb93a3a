"""The Spark jobs: dumps to tweets, and tweets to a graph."""
