"""The learner, and the parts that a method is made of."""
