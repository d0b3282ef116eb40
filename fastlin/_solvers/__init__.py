"""The methods that minimise an objective. Only ``plan`` chooses among them."""
