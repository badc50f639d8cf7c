"""Learning a scorecard: a sum of trees that each cut one input into bands."""
