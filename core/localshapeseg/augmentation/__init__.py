"""Random training patches, with spatial and intensity transforms."""
