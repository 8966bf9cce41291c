"""The backend whose arrays are spread over MPI's ranks."""
