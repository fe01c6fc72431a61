from deferlab.views.svg.graph_shapes import node_width


def test_wide_characters_get_wider_boxes():
    assert node_width("レポート作成", "") > node_width("report", "") + 25
