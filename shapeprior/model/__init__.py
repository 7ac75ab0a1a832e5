"""What a trained model holds, its file, and the bundled models."""
