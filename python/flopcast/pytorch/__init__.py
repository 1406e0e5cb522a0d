"""PyTorch modules as programs. Importing anything here imports PyTorch."""
