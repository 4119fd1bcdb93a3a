"""The nodes, edges and measures of the graph."""
