"""From bytes to cells to columns of numbers and words."""
