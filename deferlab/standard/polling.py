"""The pause between two looks of a stock trigger."""

import asyncio

from deferlab.messages import Message


async def pause(interval: object, name: str = "poke_interval") -> None:
    """Sleep for `interval`, which is the trigger's argument `name`.

    :raises TypeError: if it is no number. Airflow's triggers do not check it either until their first sleep.
    """
    if not isinstance(interval, int | float):
        raise TypeError(
            Message(
                "A trigger's {name} must be a number of seconds, such as 60; got {value!r}.",
                name=name,
                value=interval,
            )
        )
    await asyncio.sleep(interval)
