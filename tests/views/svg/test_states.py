import pytest

from deferlab.locales import LANGUAGES, speaking
from deferlab.sdk.states import TaskInstanceState
from deferlab.views.base.assets import styles
from deferlab.views.svg.states import icon_path, state_name


def test_every_state_has_a_colour_and_a_sign_of_its_own():
    assert len({icon_path(state) for state in TaskInstanceState}) == len(TaskInstanceState)
    assert [state for state in TaskInstanceState if f".dl-{state} {{" not in styles([])] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_label_never_stands_without_its_identifier(language):
    with speaking(language):
        assert all(state_name(state).startswith(state) for state in TaskInstanceState)
