"""Shapes and figures that several drawings share."""
