import pytest

from deferlab.views.svg.markup import data, el, shorten, shorten_apart, text_width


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


def test_long_names_that_differ_in_the_middle_get_different_labels():
    names = [
        f"wait_for_the_partner_export_{region}_of_the_daily_{kind}_orders_table_to_arrive"
        for region in ("europe", "asia", "asia2")
        for kind in ("open", "paid")
    ]
    labels = shorten_apart([*names, "load"], 220)
    assert len(set(labels.values())) == 7
    assert all(text_width(label) <= 220 for label in labels.values())
    assert labels["load"] == "load"
    assert "europe" in labels[names[0]]
