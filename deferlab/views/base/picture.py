"""What a view draws, and the still image that a saved notebook keeps of it."""

import re
from base64 import b64encode
from dataclasses import dataclass

from markupsafe import Markup

from deferlab.run import Run
from deferlab.views.base.assets import Assets, drawing_styles
from deferlab.views.svg.markup import el, xml_safe


@dataclass(frozen=True)
class Picture:
    """One drawing, in each of the forms in which it is shown."""

    html: Markup  # for the widget and the page
    still: Markup | None  # one <svg>, for a notebook that has not been run
    text: str  # the plain form: the same on every machine
    run: Run | None = None


def still_image(drawing: Markup, assets: Assets, alt: str) -> Markup:
    """An <img> that carries its own styles. JupyterLab shows it in an untrusted notebook too, unlike SVG."""
    sheets = drawing_styles(assets)
    # Only rules that reach the drawing, so that restyling the HTML around it leaves saved notebooks valid.
    rules = re.findall(r"[^{}]+\{[^{}]*\}", re.sub(r"/\*.*?\*/|@[^{]+\{.*?\}\s*\}", "", sheets, flags=re.S))
    present = {name for names in re.findall(r'class="([^"]*)"', drawing) for name in names.split()}
    used = [
        " ".join(rule.split())
        for rule in rules
        if any(present.issuperset(re.findall(r"\.(dl-[\w-]+)", one)) for one in rule.split("{")[0].split(","))
    ]
    box = re.search(r'viewBox="[-\d.]+ [-\d.]+ ([\d.]+) ([\d.]+)"', drawing)
    width, height = (round(float(size)) + 16 for size in (box.groups() if box else (0, 0)))
    framed = el(
        "svg",
        el("style", "".join(used)),
        el("rect", width=width, height=height, rx=8, fill="#fff"),
        el("g", drawing, transform="translate(8 8)"),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        class_="deferlab",
    )
    encoded = b64encode(xml_safe(framed).encode()).decode()
    return el(
        "img",
        src=f"data:image/svg+xml;base64,{encoded}",
        alt=alt,
        width=width,
        style="max-width:100%;height:auto",
    )
