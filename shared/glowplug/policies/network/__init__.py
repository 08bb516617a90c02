"""An embedding network."""
