import subprocess
import sys


def test_the_page_needs_no_widget_library_and_names_no_host():
    code = """
import re, sys, deferlab
with deferlab.DAG("d") as dag:
    deferlab.EmptyOperator(task_id="t")
print(set(re.findall(r"https?://[^\\s\\"']+", deferlab.simulate(dag).to_html())), "ipywidgets" in sys.modules)
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert said == "{'http://www.w3.org/2000/svg'} False\n"
