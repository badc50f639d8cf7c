"""Decision trees as rule files that people can read, correct and run anywhere."""
