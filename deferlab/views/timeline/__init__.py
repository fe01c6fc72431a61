"""The widget that shows what each task did and when. Its drawing is in base/timeline."""
