"""What must hold for each table that one task hands to the next."""
