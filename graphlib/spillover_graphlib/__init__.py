"""What Spark and Ray share: settings, table schemas, the lake, the graph store and samplers."""
