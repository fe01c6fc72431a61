"""Pictures, pages and widgets. Each is a view of a `Run`.

Imports point down this list:

- reports/: the terminal, plain text, the HTML page, and the cards of why, compare and check.
- A folder for each widget. No widget imports another.
- base/: what makes a drawing a widget: controls, the player, the theme.
- svg/: shapes and figures that several drawings share.
"""
