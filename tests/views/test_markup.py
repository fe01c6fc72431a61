import re
from base64 import b64decode
from xml.etree import ElementTree

import pytest

from deferlab.locales import LANGUAGES, speaking
from deferlab.sdk.states import TaskInstanceState
from deferlab.views.base.assets import styles
from deferlab.views.base.picture import still_image
from deferlab.views.svg.markup import data, el, shorten, svg, text, text_width
from deferlab.views.svg.states import icon, icon_path, state_name


def test_text_and_attributes_are_escaped():
    made = el("p", "<b>", [el("i", "&"), None, (n for n in (0, 1))], data_tip='"><x', hidden=True, id=None)
    assert made == '<p data-tip="&#34;&gt;&lt;x" hidden="">&lt;b&gt;<i>&amp;</i>01</p>'


def test_data_cannot_close_its_script():
    assert data({"log": "</script><!--"}).count("<") == 2


def test_wide_characters_take_more_room():
    assert text_width("待機") == text_width("대기") > text_width("ab") == text_width("añ")


@pytest.mark.parametrize("name", ["wait_for_the_partner_file_" * 5 + "17", "待機" * 60 + "17"])
def test_a_long_name_fits_and_keeps_its_number(name):
    short = shorten(name, 150)
    assert text_width(short) <= 150
    assert short.endswith("17")


def test_every_state_has_a_colour_and_a_sign_of_its_own():
    assert len({icon_path(state) for state in TaskInstanceState}) == len(TaskInstanceState)
    assert [state for state in TaskInstanceState if f".dl-{state} {{" not in styles([])] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_label_never_stands_without_its_identifier(language):
    with speaking(language):
        assert all(state_name(state).startswith(state) for state in TaskInstanceState)


def test_a_still_is_well_formed_and_carries_only_its_own_styles():
    drawing = svg(100, 50, "label", icon("deferred", 8, 8), text(0, 0, "bell \x07 half \ud83d <"))
    picture = ElementTree.fromstring(
        b64decode(re.search('base64,(.*?)"', still_image(drawing, [], "alt"))[1])
    )
    assert "#9810fa" in picture[0].text
    assert ".dl-running" not in picture[0].text
    assert "bell \ufffd half \ufffd <" in "".join(picture.itertext())
