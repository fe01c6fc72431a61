"""Slides for an instructor, made from the built lessons."""
