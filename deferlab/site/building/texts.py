"""What the site's pages say. The scripts get these by name, in each edition's language."""

from deferlab.locales import _


def texts() -> dict[str, str]:
    """In the current language."""
    return {
        "about": _(
            "The course runs in this browser, with nothing to install. Your work is saved here as you type,"
            " and is sent nowhere."
        ),
        "licences": _("Licences"),
        "no_scripts": _("The course needs JavaScript. Turn it on for this site."),
        "no_stack_switching": _(
            "This browser cannot run the course: it lacks WebAssembly's stack switching (JSPI)."
            " Use Chrome or Edge 137, Firefox 153, Safari 27, or a later one."
        ),
        "no_storage": _(
            "This browser does not let the site store data, so your work could not be saved."
            " Allow cookies and site data for it, and reload the page."
        ),
        "loading": _("Loading the course…"),
        "starting": _("Python is starting. Your cells will run in a moment."),
        "working": _("One moment…"),
        "not_started": _("A part of the course did not load. Check the network, or reload the page."),
        "not_saved": _(
            "A file could not be saved. The browser's storage may be full: download your work now."
        ),
        "stuck": _(
            "This code went on and on inside one call, so Python was restarted. Your notebook is safe."
            " Mend this cell, and run the cells above it again."
        ),
        "crashed": _("Python crashed, and was restarted. Your notebook is safe. Run its cells again."),
        "download": _("Download all my work"),
        "name": _("Your name"),
        "bring_back": _("Bring back a download"),
    }
