"""Images, masks, labels and matrices, read as users really have them."""
