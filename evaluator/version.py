"""The product's version, which is stored with every answer."""

VERSION = "0.3.0"
