"""The product's version, which is stored with every answer."""

VERSION = "0.1.0"
