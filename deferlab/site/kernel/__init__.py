"""A Jupyter kernel for Pyodide. ``page/worker/main.js`` starts it, and is the module ``deferlab_worker``."""
