"""The widget that every view is: ipywidgets controls above a picture that the browser animates."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from deferlab.locales import _, language, speaking
from deferlab.views.base.assets import Assets, files_beside, scripts, styles
from deferlab.views.base.controls import Knob, is_scale
from deferlab.views.base.picture import Picture, still_image
from deferlab.views.base.plain_text import note_lines
from deferlab.views.base.remarks import error_picture
from deferlab.views.svg.markup import el, join, legible, text_width

_MOST_BUTTONS = 4
_MOST_CAVEATS = 5
_NONE = object()  # ipywidgets reads the value None as "nothing chosen"


class Canvas(anywidget.AnyWidget):
    html = traitlets.Unicode().tag(sync=True)


@cache
def _canvas_class(assets: tuple[Path, ...]) -> type[Canvas]:
    """anywidget keeps one style sheet for each class name."""
    files = {"_esm": scripts((*assets, *files_beside(__file__, "live.js"))), "_css": styles(assets)}
    return type("_".join(("Canvas", *dict.fromkeys(path.stem for path in assets))), (Canvas,), files)


class View(ipywidgets.VBox):  # type: ignore[misc]
    """Calls ``draw(values)`` now, and again whenever a control changes.

    `assets` names files in , without .js or .css. `on_action` gets what a script gives to ``send``.

    Drawing happens inside the control's own message. The browser holds back that control's next value
    until the kernel is idle and then sends only the latest, so a dragged slider builds no backlog.
    """

    def __init__(
        self,
        draw: Callable[[Mapping[str, Any]], Picture],
        knobs: Sequence[Knob] = (),
        *,
        assets: Assets,
        on_action: Callable[[Any], object] | None = None,
    ) -> None:
        self._draw, self._assets, self._language = draw, tuple(assets), language()
        self._on_action = on_action
        self.controls = {knob.name: _control(knob) for knob in knobs}
        self.picture = self._drawn()
        self.canvas = _canvas_class(self._assets)(html=self._html())
        panel = [ipywidgets.Box(list(self.controls.values()), _dom_classes=["dl-controls"])] if knobs else []
        super().__init__([*panel, self.canvas], _dom_classes=["deferlab"])
        for control in self.controls.values():
            control.observe(lambda _change: self.refresh(), "value")
        self.canvas.on_msg(lambda _canvas, action, _buffers: self.act(action))

    @property
    def values(self) -> dict[str, Any]:
        return {name: None if one.value is _NONE else one.value for name, one in self.controls.items()}

    def refresh(self) -> None:
        self.picture = self._drawn()
        self.canvas.html = self._html()

    def act(self, action: Any) -> None:
        if self._on_action:
            self._on_action(action)
            self.refresh()

    def _drawn(self) -> Picture:
        with speaking(self._language):
            try:
                return self._draw(self.values)
            except (Exception, SystemExit) as error:  # raised in a callback, it would vanish into the log
                return error_picture(error)

    def _html(self) -> str:
        return legible(el("div", self.picture.html, class_="dl-picture", lang=self._language))

    def __repr__(self) -> str:
        return legible(self.picture.text)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        still = self.picture.still
        with speaking(self._language):
            hint = el("p", el("small", _("This is a still picture. Run the cell to make it live.")))
            notes = note_lines(self.picture.run) if still and self.picture.run else []
        caveats = [el("p", el("strong", words)) for kind, words in notes if kind in ("stopped", "assumed")]
        shown = still_image(still, self._assets, repr(self)) if still else el("pre", repr(self))
        saved = {"text/plain": repr(self), "text/html": legible(join([shown, caveats[:_MOST_CAVEATS], hint]))}
        return {**super()._repr_mimebundle_(**options), **saved}


def _control(knob: Knob) -> Any:
    label = knob.label or knob.name
    if all(isinstance(choice, bool) for choice in knob.choices):
        return ipywidgets.Checkbox(value=knob.value, description=label, indent=False)
    common = {
        "options": [(knob.spelled(choice), _NONE if choice is None else choice) for choice in knob.choices],
        "value": _NONE if knob.value is None else knob.value,
        "description": label,
        "style": {"description_width": "initial"},
    }
    if is_scale(knob.choices):
        return ipywidgets.SelectionSlider(layout={"width": f"{round(text_width(label)) + 190}px"}, **common)
    return (ipywidgets.ToggleButtons if len(knob.choices) <= _MOST_BUTTONS else ipywidgets.Dropdown)(**common)
