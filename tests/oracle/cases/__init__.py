"""One module for each family of ops. record.py lists them."""
