"""The operations behind the logic: training, segmentation, correction, measurement and export."""
