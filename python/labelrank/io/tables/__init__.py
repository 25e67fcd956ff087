"""Private implementation of `read_table`: file readers, column roles and target parsing."""
