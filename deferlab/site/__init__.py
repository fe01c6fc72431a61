"""The course as static files that run in a browser tab.

`building` makes the files. ``page/`` has the scripts of the page and its worker, and `kernel` runs in that.
"""
