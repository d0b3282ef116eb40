"""The scikit-learn face of each model. Import the classes from ``fastlin`` itself."""
