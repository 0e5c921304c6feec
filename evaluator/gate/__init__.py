"""Policies, their calibration, and the verdict on one crash."""
