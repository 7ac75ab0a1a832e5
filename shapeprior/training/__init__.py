"""From labelled cases to a trained model. `pipeline.train` is the entry point."""
