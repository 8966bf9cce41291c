"""The backend on an NVIDIA GPU, through CuPy. docs/gpu.md says what has run on real hardware."""
