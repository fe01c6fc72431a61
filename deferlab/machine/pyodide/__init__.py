"""`backend` for Pyodide, which is Python in a browser: no threads, and no C extensions of ours."""

import os
import sys

del os.fork  # it can only fail, and callers ask whether it exists
# At Python's usual 1000, recursion through C can overflow the browser's own stack, which is fatal.
sys.setrecursionlimit(500)
