"""What `machine` assumes of parts of its libraries that they do not promise. pyproject.toml bounds each."""

import asyncio
import sys
import time
from datetime import UTC, date, datetime

import pytest

from deferlab.machine.backend import calendar


def test_time_machine_asks_for_every_reading_from_the_readers_own_frame():
    readers = []

    def read_ns():
        readers.append(sys._getframe(1).f_code.co_name)
        return len(readers) * 86_400 * 10**9

    with calendar.replaced(read_ns):
        readings = [datetime.now(UTC).day, date.today().day, time.gmtime().tm_mday]
        real = calendar.real_ns()
    assert readings == [2, 3, 4]
    assert set(readers) == {sys._getframe().f_code.co_name}
    assert real > 1e18


def test_asyncios_running_loop_and_task_can_be_set_aside_and_put_back():
    async def inner():
        return asyncio.current_task()

    async def outer():
        loop = asyncio._get_running_loop()
        task = asyncio.current_task()
        asyncio._leave_task(loop, task)
        asyncio._set_running_loop(None)
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        other = asyncio.run(inner())
        asyncio._set_running_loop(loop)
        asyncio._enter_task(loop, task)
        return other is not task, asyncio.current_task() is task, asyncio.get_running_loop() is loop

    assert asyncio.run(outer()) == (True, True, True)
