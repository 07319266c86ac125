"""A small U-Net in NumPy: architecture, layers, loss, optimizer and trainer."""
