"""From data to a weighted neighbour graph, also for new rows."""
