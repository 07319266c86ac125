"""The trained model as data, and the schema of stored data."""
