"""Fitted models as other libraries hold them: scikit-learn and ONNX."""
