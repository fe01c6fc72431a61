import pickle

import pytest

from deferlab.durations import duration_code, format_duration, seconds
from deferlab.locales import speaking
from deferlab.messages import Message

WRITTEN = {
    "en": ["26m 35s", "1d 2h", "1h", "0.5s"],
    "es": ["26 min 35 s", "1 d 2 h", "1 h", "0.5 s"],
    "ja": ["26分35秒", "1日2時間", "1時間", "0.5秒"],
    "ko": ["26분 35초", "1일 2시간", "1시간", "0.5초"],
}


@pytest.mark.parametrize("language", WRITTEN)
def test_each_language_writes_durations_its_way_and_reads_them_back(language):
    durations = [1595, 93_600, 3600, 0.5]
    with speaking(language):
        assert [format_duration(one) for one in durations] == WRITTEN[language]
        assert duration_code(1595) == "26m 35s"
    assert [seconds(text) for text in WRITTEN[language]] == durations


def test_a_duration_in_a_message_follows_the_language_in_which_it_is_shown():
    message = pickle.loads(pickle.dumps(Message("ended at {time}", time=format_duration(90))))
    with speaking("ja"):
        assert "1分30秒" in str(message)
    assert str(message) == "ended at 1m 30s"
