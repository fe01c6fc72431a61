"""The base of providers' sensors that run for real where a world describes what they wait for."""

import math
from datetime import timedelta
from functools import cached_property
from typing import Any

from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger
from deferlab.standard.stand_ins import StandInSensor
from deferlab.world.deployment import current_deployment


def has_duration(task: BaseOperator) -> bool:
    """Whether `World.takes` names the task. It is then a stand-in, whatever else the world says."""
    return current_deployment().services.duration_of(task, math.inf) < math.inf


class ScriptedSensor(StandInSensor):
    """A stand-in, unless `_world_describes_it`. The names are long so that a user's subclass has none."""

    def _world_describes_it(self) -> bool:
        raise NotImplementedError

    def _poke_world(self, context: Context) -> Any:
        raise NotImplementedError

    def _trigger_for_world(self) -> BaseTrigger:
        raise NotImplementedError

    @cached_property
    def _runs_against_world(self) -> bool:
        return not has_duration(self) and self._world_describes_it()

    def poke(self, context: Context) -> Any:
        """Ask the world once, or else see whether the assumed time has come."""
        return self._poke_world(context) if self._runs_against_world else super().poke(context)

    def execute(self, context: Context) -> Any:
        """Poke in a loop, or poke once and defer."""
        if not self._runs_against_world:
            return super().execute(context)
        if not self._defers_this_time():
            return BaseSensorOperator.execute(self, context)
        if not self.poke(context):
            self._defer_to_world()
        return None

    def _defer_to_world(self) -> None:
        timeout = timedelta(seconds=self.timeout)
        self.defer(trigger=self._trigger_for_world(), method_name="execute_complete", timeout=timeout)
