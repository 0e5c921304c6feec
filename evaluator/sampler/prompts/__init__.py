"""Turns a sample and a setup into the request that every repeat sends."""
