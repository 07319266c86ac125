"""Images, their geometry, and the structures labeled in them."""
