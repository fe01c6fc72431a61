"""``BaseNotifier``."""

from collections.abc import Sequence

from deferlab.sdk import runtime
from deferlab.sdk.definitions.logger import LoggingMixin


class BaseNotifier(LoggingMixin):
    """A notifier of your own is a callback whose fields are templates."""

    template_fields: Sequence[str] = ()

    def __init__(self, context: runtime.Context | None = None) -> None:
        super().__init__()

    def notify(self, context: runtime.Context) -> None:
        """Send the notification. A subclass defines this; its template fields are rendered by then."""
        raise NotImplementedError

    def __call__(self, context: runtime.Context) -> None:
        """Render the template fields, then notify."""
        context.update({name: getattr(self, name) for name in self.template_fields})
        context["task"].render_template(self, context)
        self.notify(context)
