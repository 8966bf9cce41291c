"""The scikit-learn estimators: keywords in, stages out."""
