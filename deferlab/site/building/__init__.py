"""Make the site: JupyterLite, Pyodide, and the Python files in a few bundles."""
