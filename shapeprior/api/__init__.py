"""The public functions, and the Model that users hold. `shapeprior` exports them."""
