"""Output that needs no kernel: the terminal, plain text, the HTML page and the cards of analyses."""
