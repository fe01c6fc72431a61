"""``@asset``: a function that is at once an asset, and the one task of a DAG that updates it."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import Asset, AssetAll, BaseAsset
from deferlab.sdk.runtime import Context
from deferlab.standard.python import PythonOperator
from deferlab.world.deployment import current_deployment

Function = Callable[..., Any]

_NOT_INLETS = ("self", "context", "outlet_events")


class _AssetMainOperator(PythonOperator):
    """Calls the function. An argument with no default is the asset of that name, and one of its inlets."""

    def __init__(self, *, asset_name: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.asset_name = asset_name

    def determine_kwargs(self, context: Context) -> Mapping[str, Any]:
        catalog = current_deployment().assets.catalog
        offered = {"context": context, "outlet_events": context["outlet_events"]}
        given = {inlet.name: catalog.require(inlet).asset for inlet in self.inlets}
        for name in inspect.signature(self.python_callable).parameters:
            if name == "self":
                given[name] = catalog.require(Asset.ref(name=self.asset_name)).asset
            elif name in offered:
                given[name] = offered[name]
        return given


def _name_of(function: Function) -> str:
    if function.__name__ != function.__qualname__:
        raise ValueError(Message("@asset needs a function at the top level of its file."))
    return function.__name__


def _add_dag(function: Any, name: str, outlets: list[BaseAsset], options: dict[str, Any]) -> None:
    with DAG(options.pop("dag_id", None) or name, catchup=False, **options):
        if hasattr(function, "override"):  # it is under @task too
            function.override(outlets=outlets)()
            return
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(Message("@asset needs a function whose arguments all have names."))
        names = [each.name for each in parameters if each.default is each.empty]
        _AssetMainOperator(
            task_id=function.__name__,
            python_callable=function,
            asset_name=name,
            inlets=[Asset.ref(name=each) for each in names if each not in _NOT_INLETS],
            outlets=outlets,
        )


class _AssetDecorator:
    def __call__(
        self,
        *,
        schedule: Any,
        name: str | None = None,
        uri: object = None,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: object = None,  # Airflow accepts these here, and never runs them
        **options: Any,
    ) -> Callable[[Function], Asset]:
        def define(function: Function) -> Asset:
            own_name = _name_of(function)
            made = Asset(name or own_name, uri, group=group, extra=extra)
            _add_dag(function, made.name, [made], options | {"schedule": schedule})
            return made

        return define

    def multi(
        self, *, schedule: Any, outlets: Collection[BaseAsset], **options: Any
    ) -> Callable[[Function], BaseAsset]:
        """``@asset.multi``: the same for a function that updates several assets."""

        def define(function: Function) -> BaseAsset:
            if not outlets:
                raise ValueError(Message("@asset.multi needs at least one outlet."))
            _add_dag(function, _name_of(function), list(outlets), options | {"schedule": schedule})
            return AssetAll(*outlets)

        return define


asset = _AssetDecorator()
