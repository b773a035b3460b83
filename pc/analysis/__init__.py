"""Measures of a trained model other than its accuracy."""
