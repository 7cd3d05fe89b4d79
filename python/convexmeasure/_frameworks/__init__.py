"""The likelihood inside JAX and PyTorch."""
