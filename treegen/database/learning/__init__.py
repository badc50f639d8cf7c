"""Growing a tree from aggregate queries."""
