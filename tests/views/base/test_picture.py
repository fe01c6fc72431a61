import re
from base64 import b64decode
from xml.etree import ElementTree

from deferlab.views.base.picture import still_image
from deferlab.views.svg.markup import svg, text
from deferlab.views.svg.states import icon


def test_a_still_is_well_formed_and_carries_only_its_own_styles():
    drawing = svg(100, 50, "label", icon("deferred", 8, 8), text(0, 0, "bell \x07 half \ud83d <"))
    picture = ElementTree.fromstring(
        b64decode(re.search('base64,(.*?)"', still_image(drawing, [], "alt"))[1])
    )
    assert "#9810fa" in picture[0].text
    assert ".dl-running" not in picture[0].text
    assert "bell \ufffd half \ufffd <" in "".join(picture.itertext())
