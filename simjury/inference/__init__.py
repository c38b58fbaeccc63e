"""Standard errors, intervals and diagnostics, written once for all estimators."""
