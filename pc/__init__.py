"""Few-shot image classification with prototypes, attention and meta-learning."""
