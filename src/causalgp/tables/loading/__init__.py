"""`read_table`: each file is read and stamped, and then they are joined and transformed."""
