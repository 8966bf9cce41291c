"""Where arrays live and kernels run: the interface, and the CPU, CUDA and MPI behind it."""
