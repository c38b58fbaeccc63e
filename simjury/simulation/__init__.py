"""Draw samples and run estimators on them safely, here or on workers."""
