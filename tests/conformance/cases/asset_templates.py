"""What a template can use to look up the events of an inlet."""

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset

URI = "x-templates://one"
made = Asset(URI)


def send(outlet_events):
    outlet_events[made].extra = {"hi": "bye"}


def show(task_id, lookup):
    template = "{{ " + lookup.replace("URI", repr(URI)) + "[-1].extra | tojson }}"
    return PythonOperator(task_id=task_id, python_callable=lambda text: text, op_args=[template], inlets=[made])


with DAG("asset_templates", schedule=None):
    show("too_early", "inlet_events[inlets[0]]") >> PythonOperator(
        task_id="send", python_callable=send, outlets=[made], trigger_rule="all_done"
    ) >> [
        show("by_inlet", "inlet_events[inlets[0]]"),
        show("by_number", "inlet_events[0]"),
        show("by_text", "inlet_events[URI]"),
        show("by_method", "inlet_events.for_asset(uri=URI)"),
        show("by_class", "inlet_events[Asset(URI)]"),
    ]
