"""What `estimate`, `validate` and `plan` share: the estimator that suits the data, and claims."""
