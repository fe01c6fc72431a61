"""What widgets are built from. Only live.py and task_view.py load ipywidgets."""
