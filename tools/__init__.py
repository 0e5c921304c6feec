"""Chores of the project itself. Run each as `python -m tools.NAME` from the checkout."""
