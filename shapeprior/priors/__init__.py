"""Shape priors. Each method implements `protocol.Prior`."""
