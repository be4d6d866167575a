"""`probe`: a model's policy, its verdict and its checks, without a study."""
