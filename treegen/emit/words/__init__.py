"""Names, values and conditions in plain words."""
