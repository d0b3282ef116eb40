"""What a convex fit minimises: a loss, a penalty, and models of their curvature."""
