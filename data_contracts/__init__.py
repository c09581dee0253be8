"""What must hold for each table that one stage hands to the next."""
