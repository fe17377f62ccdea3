"""Registering a study, freezing its outputs, and verifying them."""
