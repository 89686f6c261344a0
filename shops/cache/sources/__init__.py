"""What can be cached: rows, functions and views. Each gives the engine a key and a load."""
