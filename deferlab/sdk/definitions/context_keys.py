"""The names that Airflow reserves for the context, among the parameters of a ``@task`` function."""

from inspect import Signature

from deferlab.messages import Message
from deferlab.sdk import runtime

_IN_BOTH = """conn dag dag_run data_interval_end data_interval_start ds ds_nodash exception expanded_ti_count
inlet_events inlets logical_date macros map_index_template outlet_events outlets params
prev_data_interval_end_success prev_data_interval_start_success prev_end_date_success prev_start_date_success
reason run_id task task_instance task_instance_key_str templates_dict test_mode ti try_number ts ts_nodash
ts_nodash_with_tz var"""
_NEWER = """asset_state_store partition_date partition_key task_reschedule_count task_state_store
triggering_asset_events"""
_OLDER = """conf execution_date next_ds next_ds_nodash next_execution_date prev_ds prev_ds_nodash
prev_execution_date prev_execution_date_success tomorrow_ds tomorrow_ds_nodash triggering_dataset_events
yesterday_ds yesterday_ds_nodash"""
_IN_AIRFLOW_3 = frozenset(f"{_IN_BOTH} {_NEWER}".split())
_IN_AIRFLOW_2 = frozenset(f"{_IN_BOTH} {_OLDER}".split())


def check_context_parameters(signature: Signature) -> None:
    """Raise ValueError if a parameter that the context fills has a default, which would never be used."""
    reserved = _IN_AIRFLOW_2 if runtime.release().context_has_execution_date else _IN_AIRFLOW_3
    for name, parameter in signature.parameters.items():
        if name in reserved and parameter.default is not None and parameter.default is not parameter.empty:
            raise ValueError(
                Message(
                    "The parameter {name} comes from the context, so its default must be None.", name=name
                )
            )
