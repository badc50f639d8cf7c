"""A model on a whole table: its predictions, the reasons for them, and the evidence of how well it does."""
