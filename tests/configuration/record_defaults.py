"""Record the default of each setting, and its older names, from the Airflow that runs this script.

AIRFLOW_HOME=$(mktemp -d) PATH/TO/AIRFLOW/bin/python tests/configuration/record_defaults.py
"""

import json
from pathlib import Path

import airflow
from airflow.configuration import conf, retrieve_configuration_description

TABLE = Path(__file__).parents[2] / "deferlab" / "configuration" / "defaults.json"

sections = retrieve_configuration_description(include_providers=False)
options = {f"{name}.{key}": each for name in sections for key, each in sections[name]["options"].items()}
table = json.loads(TABLE.read_text()) if TABLE.exists() else {}
table[airflow.__version__.rpartition(".")[0]] = {
    # A default that spans lines is a document, such as the list of bundles, that no DAG reads.
    "defaults": {
        key: each["default"] if each["default"] and "\n" not in each["default"] else ""
        for key, each in options.items()
    },
    "older_names": {".".join(new): ".".join(old[:2]) for new, old in conf.deprecated_options.items()},
    "sensitive": sorted(key for key, each in options.items() if each.get("sensitive")),
}
TABLE.write_text(json.dumps(table, indent=0, sort_keys=True) + "\n")
