"""A crash's code: sources from a checkout, their functions, and the places in them."""
