"""The version of pc."""

__version__ = "0.3.0"
