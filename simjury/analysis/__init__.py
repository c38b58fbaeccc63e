"""What is made of estimates: on real data, in a validation, in a plan."""
