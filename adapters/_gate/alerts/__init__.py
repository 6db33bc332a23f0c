"""Noticing what needs a person, and telling them."""
