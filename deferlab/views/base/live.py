"""The widget that every view is: ipywidgets controls above a picture that the browser animates."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from deferlab.locales import _, language, speaking
from deferlab.machine.garbage import rarely_collected
from deferlab.views.base.assets import Assets, files_beside, scripts, styles
from deferlab.views.base.controls import Control, is_scale
from deferlab.views.base.picture import Picture, still_image
from deferlab.views.base.plain_text import note_lines
from deferlab.views.base.remarks import error_picture
from deferlab.views.svg.markup import el, join, text_width, xml_safe

_TRACK = 160  # pixels for a slider, between its label and its readout
_MOST_BUTTONS = 4
_MOST_CAVEATS = 5
_NONE = object()  # ipywidgets reads the value None as "nothing chosen"


class Canvas(anywidget.AnyWidget):
    """The picture in the browser. Setting `html` replaces it."""

    html = traitlets.Unicode().tag(sync=True)
    silence = traitlets.Unicode().tag(sync=True)  # shown while the kernel does not answer


@cache
def _canvas_class(assets: tuple[Path, ...]) -> type[Canvas]:
    """A class for each set of assets, because anywidget keeps one style sheet for each class name."""
    files = {"_esm": scripts((*assets, *files_beside(__file__, "live.js"))), "_css": styles(assets)}
    return type("_".join(("Canvas", *dict.fromkeys(path.stem for path in assets))), (Canvas,), files)


class View(ipywidgets.VBox):  # type: ignore[misc]
    """A widget that calls ``draw(values)`` now, and again whenever a control changes.

    `assets` are its style sheets and scripts. `on_action` gets what a script gives to ``send``.

    Drawing happens inside the control's own message. The browser holds back that control's next value
    until the kernel is idle and then sends only the latest, so a dragged slider builds no backlog.
    """

    def __init__(
        self,
        draw: Callable[[Mapping[str, Any]], Picture],
        controls: Sequence[Control] = (),
        *,
        assets: Assets,
        on_action: Callable[[Any], object] | None = None,
    ) -> None:
        self._draw = draw
        self._assets = tuple(assets)
        self._language = language()
        self._on_action = on_action
        self.controls = {control.name: _ipywidget(control) for control in controls}
        self.picture = self._drawn()
        silence = _("The kernel has not answered. If it was stopped or restarted, run the cells again.")
        self.canvas = _canvas_class(self._assets)(html=self._html(), silence=silence)
        panel = (
            [ipywidgets.Box(list(self.controls.values()), _dom_classes=["dl-controls"])] if controls else []
        )
        super().__init__([*panel, self.canvas], _dom_classes=["deferlab"])
        for widget in self.controls.values():
            widget.observe(lambda _change: self.refresh(), "value")
        self.canvas.on_msg(self._receive)

    @property
    def values(self) -> dict[str, Any]:
        """The current value of each control, by name."""
        return {name: None if one.value is _NONE else one.value for name, one in self.controls.items()}

    @rarely_collected()  # until the picture is on its way
    def refresh(self) -> None:
        """Draw again, and send the new picture to the browser. An error is shown in its place."""
        self.picture = self._drawn()
        self.canvas.html = self._html()

    def act(self, action: Any) -> None:
        """Pass a message from the view's script to `on_action`, then draw again."""
        if self._on_action:
            self._on_action(action)
            self.refresh()

    def _receive(self, canvas: Canvas, content: Any, _buffers: object) -> None:
        if content == "ping":
            canvas.send("pong")
        else:
            self.act(content)

    def _drawn(self) -> Picture:
        with speaking(self._language):
            try:
                return self._draw(self.values)
            except (Exception, SystemExit) as error:  # raised in a callback, it would vanish into the log
                return error_picture(error)

    def _html(self) -> str:
        return xml_safe(el("div", self.picture.html, class_="dl-picture", lang=self._language))

    def __repr__(self) -> str:
        return xml_safe(self.picture.text)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        still = self.picture.still
        with speaking(self._language):
            hint = el(
                "p",
                el("small", _("This is a still picture. Run the cell to make it live.")),
                class_="deferlab-still",
            )
            notes = note_lines(self.picture.run) if still and self.picture.run else []
        caveats = [el("p", el("strong", words)) for kind, words in notes if kind in ("stopped", "assumed")]
        shown = still_image(still, self._assets, repr(self)) if still else el("pre", repr(self))
        saved = {
            "text/plain": repr(self),
            "text/html": xml_safe(join([shown, caveats[:_MOST_CAVEATS], hint])),
        }
        return {**super()._repr_mimebundle_(**options), **saved}


def _ipywidget(control: Control) -> Any:
    label = control.label or control.name
    if all(isinstance(choice, bool) for choice in control.choices):
        return ipywidgets.Checkbox(value=control.value, description=label, indent=False)
    common = {
        "options": [
            (control.label_of(choice), _NONE if choice is None else choice) for choice in control.choices
        ],
        "value": _NONE if control.value is None else control.value,
        "description": label,
        "style": {"description_width": "initial"},
    }
    if is_scale(control.choices):
        readout = max(text_width(control.label_of(choice)) for choice in control.choices)
        width = text_width(label) + _TRACK + readout
        return ipywidgets.SelectionSlider(layout={"width": f"{round(width)}px"}, **common)
    return (ipywidgets.ToggleButtons if len(control.choices) <= _MOST_BUTTONS else ipywidgets.Dropdown)(
        **common
    )
