from itertools import combinations

from deferlab.views.svg.graph_layout import lay_out


def test_boxes_keep_their_size_never_overlap_and_arrows_end_at_their_target():
    sizes = {"a": (80, 30), 'b" -> x': (200, 30), "c": (60, 50)}
    layout = lay_out(sizes, [("a", 'b" -> x'), ("a", "c"), ("c", "a")], columns=[["a"], ['b" -> x', "c"]])
    assert {key: box[2:] for key, box in layout.boxes.items()} == sizes
    for a, b in combinations(layout.boxes.values(), 2):
        assert a.x + a.width <= b.x or a.y + a.height <= b.y or b.y + b.height <= a.y
    for (_, target), arrow in layout.arrows.items():
        x, y = map(float, arrow.head[1:].split()[0].split(","))
        box = layout.boxes[target]
        assert box.x - 2 <= x <= box.x + box.width + 2 and box.y - 2 <= y <= box.y + box.height + 2
